#!/usr/bin/env python3
"""Hooks for Claude Code and Codex that give each prompt its lessons, and record each finished turn.

Keep this file in .claude/ or .codex/ of the project that is rsi's workspace.

hooks.py start    for the event UserPromptSubmit
hooks.py stop     for the event Stop
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

WORKSPACE = Path(__file__).absolute().parent.parent
ERRORS = WORKSPACE / ".rsi" / "hooks.log"


def bank(*command: str) -> list[str]:
    return ["rsi", "bank", *command, "--workspace", str(WORKSPACE), "--json"]


def start(event: Json) -> None:
    prompt = event["prompt"].strip()
    # Claude Code reports the end of background work as a prompt.
    if not prompt or prompt.startswith("<task-notification>"):
        return
    # The prompt goes in on standard input, so that no shell or parser of flags sees it.
    found = subprocess.run(bank("search"), input=prompt, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if found.returncode != 0:
        # Never 2, which would block the prompt.
        sys.exit(1)
    lessons = json.loads(found.stdout)["prompt"]
    if lessons:
        context = f"What is known from earlier tasks. Use what applies.\n\n{lessons}"
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": context}}))


def stop(event: Json) -> None:
    """Records in a process of its own, so that nobody waits for the judge. That reads a copy, since the log grows."""
    ERRORS.parent.mkdir(mode=0o700, exist_ok=True)
    copy = Path(tempfile.mkdtemp()) / "session.jsonl"
    shutil.copyfile(os.path.expanduser(event["transcript_path"]), copy)
    command = ["sh", "-c", '"$@"; rm -r "$0"', str(copy.parent), *bank("record", "--log", str(copy))]
    with ERRORS.open("ab") as errors:
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors, start_new_session=True
        )


if __name__ == "__main__":
    {"start": start, "stop": stop}[sys.argv[1]](json.load(sys.stdin.buffer))
