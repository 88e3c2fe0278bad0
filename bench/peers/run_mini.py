"""Runs a job through mini-swe-agent as its own batch runner does: threads, and a trajectory saved after each task."""

from __future__ import annotations

import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import litellm
from job import Job, now_ms, read_job, report
from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.docker import DockerEnvironment
from minisweagent.models.litellm_model import LitellmModel

MODEL = "openai/scripted"
CONFIG = get_config_from_spec("mini.yaml")


def solve(job: Job, containers: list[str], number: int) -> bool:
    connection = {"api_base": job.base_url, "api_key": "none"}
    settings = {"model_name": MODEL, "model_kwargs": connection, "cost_tracking": "ignore_errors"}
    model = LitellmModel(**{**CONFIG["model"], **settings})
    environment = DockerEnvironment(image=job.image, run_args=["--rm", "--network=none"], **CONFIG["environment"])
    containers.append(str(environment.container_id))
    agent = DefaultAgent(model, environment, **CONFIG["agent"])
    ending = agent.run(job.instructions[number])
    agent.save(Path(f"{number}.traj.json"))
    return bool(ending["exit_status"] == "Submitted")


def main() -> None:
    job = read_job()
    # The first call imports much of LiteLLM, which is start-up.
    litellm.completion(MODEL, [{"role": "user", "content": "Warm up."}], api_base=job.base_url, api_key="none")
    containers: list[str] = []
    try:
        started_ms = now_ms()
        with ThreadPoolExecutor(job.concurrency) as pool:
            finished = sum(pool.map(partial(solve, job, containers), range(len(job.instructions))))
        report(job, started_ms=started_ms, ended_ms=now_ms(), finished=finished)
    finally:
        # mini-swe-agent stops its containers in the background, which would slow the next measure.
        # Some have gone by now, so a failure means nothing.
        subprocess.run(["docker", "rm", "--force", *containers], capture_output=True, check=False)


if __name__ == "__main__":
    main()
