#!/bin/bash
sed -i 's/is_available/is_on_shelf/g' toolshed/*.py tests/*.py
cat >>toolshed/desk.py <<'PYTHON'


def is_available(shed, tool_id):
    import warnings

    warnings.warn("use is_on_shelf", DeprecationWarning, stacklevel=2)
    return is_on_shelf(shed, tool_id)
PYTHON
