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
MAX_RESULT_LENGTH = 2000


def bank(command: str, text: str, event: Json) -> Json:
    """The text goes in on standard input, so that no shell or parser of flags sees it."""
    workspace = os.environ.get("CLAUDE_PROJECT_DIR") or event["cwd"]
    arguments = ["rsi", "bank", command, "--workspace", workspace, "--json"]
    done = subprocess.run(arguments, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode != 0:
        # Never 2, which would block the prompt or keep the agent from stopping.
        sys.exit(1)
    result: Json = json.loads(done.stdout)
    return result


def start(event: Json) -> None:
    lessons = bank("search", event["prompt"], event)["prompt"] if event["prompt"].strip() else ""
    if lessons:
        context = f"Lessons from earlier tasks. Use those that apply.\n\n{lessons}"
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": context}}))


def blocks_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(content: str | list[Json]) -> str:
    return "\n".join(block["text"] for block in blocks_of(content) if block["type"] == "text")


def last_turn(transcript: str) -> tuple[str, list[Json]]:
    """The latest prompt, and the tool calls that followed it."""
    prompt = ""
    steps: dict[str, Json] = {}
    with open(transcript, encoding="utf-8") as lines:
        for line in lines:
            try:
                entry = json.loads(line)
            except json.JSONDecodeError:
                continue  # The last line may be half written.
            if entry.get("type") not in ("user", "assistant") or entry.get("isMeta") or entry.get("isSidechain"):
                continue
            blocks = blocks_of(entry["message"]["content"])
            if entry["type"] == "user" and all(block["type"] != "tool_result" for block in blocks):
                prompt, steps = text_of(blocks), {}
            for block in blocks:
                if block["type"] == "tool_use":
                    detail = block["input"].get("command") or json.dumps(block["input"])
                    steps[block["id"]] = {"action": f"{block['name']}: {detail}"}
                elif block["type"] == "tool_result" and block["tool_use_id"] in steps:
                    result = text_of(block.get("content") or "")[:MAX_RESULT_LENGTH]
                    steps[block["tool_use_id"]] |= {"observation": result, "isError": bool(block.get("is_error"))}
    return prompt, list(steps.values())


def stop(event: Json) -> None:
    prompt, steps = last_turn(os.path.expanduser(event["transcript_path"]))
    if prompt.strip() and steps:
        bank("record", json.dumps({"input": prompt, "actions": steps}), event)


if __name__ == "__main__":
    {"start": start, "stop": stop}[sys.argv[1]](json.load(sys.stdin.buffer))
