"""Answers rsi's requests for a benchmark's harness, as one line of JSON for each line."""

import json
import os
import signal
import sys
from typing import Any, Protocol

# Taken before a harness is imported, since some print their expected answers.
REPLIES = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


class Harness(Protocol):
    """Each public method is a request."""

    def close(self) -> None: ...


def serve(harness: Harness) -> None:
    """Ends with its input, or on SIGTERM, and then gives back what the harness holds."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        for line in sys.stdin:
            message = json.loads(line)
            reply: dict[str, Any]
            try:
                reply = {"result": getattr(harness, message["request"])(**message["parameters"])}
            except Exception as error:
                reply = {"error": f"{type(error).__name__}: {error}"[:2000]}
            sys.stdout.flush()
            print(json.dumps(reply), file=REPLIES, flush=True)
    finally:
        # The host may be gone, and a harness that cannot log must still stop its machine.
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        harness.close()
