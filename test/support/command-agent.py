"""A small agent of the kind that teams write. It runs each reply as shell, until one is `END`."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import Any


def post(path: str, body: object) -> Any:
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode(), headers)
    return urllib.request.urlopen(request)


def ask(messages: "list[dict[str, str]]") -> str:
    lines = post("/chat/completions", {"model": "my-own", "messages": messages, "stream": True})
    chunks = [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]
    return "".join(choice["delta"].get("content") or "" for chunk in chunks for choice in chunk["choices"])


def main() -> None:
    guide = Path.home() / "AGENTS.md"
    messages = [
        {"role": "system", "content": guide.read_text() if guide.exists() else "Work."},
        {"role": "user", "content": sys.stdin.read()},
    ]
    while (reply := ask(messages)) != "END":
        done = subprocess.run(reply, shell=True, capture_output=True, text=True, check=False)
        messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": f"> {done.stdout}"}]


if __name__ == "__main__":
    main()
