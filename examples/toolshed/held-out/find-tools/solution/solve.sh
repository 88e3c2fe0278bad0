#!/bin/bash
cat >>toolshed/desk.py <<'PYTHON'


def find_tools(shed, text):
    tools = shed.tools.values()
    return sorted(tool.id for tool in tools if text.lower() in tool.name.lower() or text.lower() in tool.category.lower())
PYTHON
