"""Packs Python modules into one executable launcher, and reads such a launcher back."""

from __future__ import annotations

import ast
import base64
import io
import json
import textwrap
import tokenize
import zlib
from collections.abc import Sequence
from pathlib import Path

HEAD = '''\
#!/usr/bin/env python3
# Packed build. Run it from the command line; do not unpack or edit it.
import base64, json, sys, types, zlib

PAYLOAD = """
'''
TAIL = '''
"""
for name, code in json.loads(zlib.decompress(base64.b64decode(PAYLOAD))):
    module = sys.modules[name] = types.ModuleType(name)
    exec(code, vars(module))
module.main()
'''


def _strip(source: str) -> str:
    """Drops comments and docstrings by editing the text: ast.unparse can emit syntax that older Pythons reject."""
    lines = source.splitlines()
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)) and ast.get_docstring(node) is not None:
            docstring = node.body[0]
            for row in range(docstring.lineno, (docstring.end_lineno or docstring.lineno) + 1):
                lines[row - 1] = ""
            if len(node.body) == 1:
                lines[docstring.lineno - 1] = " " * docstring.col_offset + "pass"
    return "\n".join(lines) + "\n"


def pack(modules: Sequence[Path]) -> bytes:
    """The launcher loads `modules` in order, then calls the last one's main()."""
    sources = [(path.stem, _strip(path.read_text(encoding="utf-8"))) for path in modules]
    payload = base64.b64encode(zlib.compress(json.dumps(sources).encode(), 9)).decode()
    return (HEAD + textwrap.fill(payload, 120) + TAIL).encode()


def unpack(launcher: bytes) -> list[tuple[str, str]]:
    """Each module's name and source, whichever zlib packed it. Raises ValueError if damaged."""
    text = launcher.decode()
    if not (text.startswith(HEAD) and text.endswith(TAIL)):
        raise ValueError("not a launcher")
    try:
        sources = json.loads(zlib.decompress(base64.b64decode(text[len(HEAD) : -len(TAIL)])))
        return [(name, code) for name, code in sources]
    except (zlib.error, TypeError) as error:
        raise ValueError("the launcher is damaged") from error
