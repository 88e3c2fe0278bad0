#!/bin/bash
sed -i 's/\boverdue(/late_loans(/g' toolshed/*.py
cat >>toolshed/reports.py <<'PYTHON'


def overdue(shed, today):
    import warnings

    warnings.warn("use late_loans", DeprecationWarning, stacklevel=2)
    return late_loans(shed, today)
PYTHON
