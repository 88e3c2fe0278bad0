"""What the bench and a peer's driver tell each other. A driver runs in an empty folder of its own."""

from __future__ import annotations

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

OUTCOME = Path("outcome.json")


@dataclass(frozen=True)
class Job:
    base_url: str
    image: str
    instructions: list[str]
    concurrency: int
    launched_ms: float


def read_job() -> Job:
    return Job(**json.load(sys.stdin))


def now_ms() -> float:
    return time.time() * 1000


def report(job: Job, *, started_ms: float, ended_ms: float, finished: int) -> None:
    """`finished` counts the tasks that the peer itself holds to have ended well."""
    outcome = {"start_up_ms": started_ms - job.launched_ms, "work_ms": ended_ms - started_ms, "finished": finished}
    OUTCOME.write_text(json.dumps(outcome))


def report_unavailable(reason: str) -> None:
    OUTCOME.write_text(json.dumps({"unavailable": reason}))
