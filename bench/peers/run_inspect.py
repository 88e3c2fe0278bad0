"""Runs a job through Inspect, with its ReAct agent and its Bash tool."""

from __future__ import annotations

import asyncio
import json
from pathlib import Path

import inspect_ai
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.tool import bash
from inspect_ai.util import SandboxEnvironmentSpec
from inspect_ai.util._sandbox.docker.prereqs import validate_prereqs
from job import Job, now_ms, read_job, report, report_unavailable

MODEL = "openai-api/bench/scripted"


def docker_sandbox(image: str) -> SandboxEnvironmentSpec:
    """Inspect's own default service, with the job's image, which `x-local` keeps it from pulling."""
    service = {
        "image": image,
        "x-local": True,
        "command": "tail -f /dev/null",
        "init": True,
        "network_mode": "none",
        "stop_grace_period": "1s",
    }
    compose = Path("compose.yaml").resolve()
    compose.write_text(json.dumps({"services": {"default": service}}))
    return SandboxEnvironmentSpec("docker", str(compose))


async def warm_up(job: Job) -> None:
    """The first call imports the provider, which is start-up."""
    async with get_model(MODEL, base_url=job.base_url, api_key="none", memoize=False) as model:
        await model.generate("Warm up.")


def solve(job: Job, sandbox: SandboxEnvironmentSpec) -> int:
    samples = [Sample(input=instruction) for instruction in job.instructions]
    [log] = inspect_ai.eval(
        inspect_ai.Task(dataset=samples, solver=react(tools=[bash()]), sandbox=sandbox),
        model=get_model(MODEL, base_url=job.base_url, api_key="none"),
        max_samples=job.concurrency,
        max_sandboxes=job.concurrency,
        max_subprocesses=job.concurrency,
        max_connections=job.concurrency,
        display="none",
        log_dir="logs",
    )
    if log.status != "success":
        raise RuntimeError(f"The evaluation ended as {log.status}: {log.error.message if log.error else ''}")
    return sum(sample.error is None for sample in log.samples or [])


def main() -> None:
    job = read_job()
    try:
        asyncio.run(validate_prereqs())
    except PrerequisiteError as error:
        report_unavailable(str(error.message).splitlines()[0].removeprefix("ERROR: "))
        return
    asyncio.run(warm_up(job))
    started_ms = now_ms()
    finished = solve(job, docker_sandbox(job.image))
    report(job, started_ms=started_ms, ended_ms=now_ms(), finished=finished)


if __name__ == "__main__":
    main()
