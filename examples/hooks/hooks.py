#!/usr/bin/env python3
"""Claude Code hooks that give each prompt its lessons, and record each finished turn.

hooks.py start    for the event UserPromptSubmit
hooks.py stop     for the event Stop
"""

import json
import os
import subprocess
import sys
from typing import Any

Json = dict[str, Any]


def bank(command: list[str], text: str, event: Json) -> Json:
    """The text goes in on standard input, so that no shell or parser of flags sees it."""
    workspace = os.environ.get("CLAUDE_PROJECT_DIR") or event["cwd"]
    arguments = ["rsi", "bank", *command, "--workspace", workspace, "--json"]
    done = subprocess.run(arguments, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode != 0:
        # Never 2, which would block the prompt or keep the agent from stopping.
        sys.exit(1)
    result: Json = json.loads(done.stdout)
    return result


def start(event: Json) -> None:
    lessons = bank(["search"], event["prompt"], event)["prompt"] if event["prompt"].strip() else ""
    if lessons:
        context = f"What is known from earlier tasks. Use what applies.\n\n{lessons}"
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": context}}))


def stop(event: Json) -> None:
    bank(["record", "--log", os.path.expanduser(event["transcript_path"])], "", event)


if __name__ == "__main__":
    {"start": start, "stop": stop}[sys.argv[1]](json.load(sys.stdin.buffer))
