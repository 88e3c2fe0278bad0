"""Set-up and grading by the harness of Agents' Last Exam. It runs in the root of that checkout."""

import asyncio
import shlex
import sys
from pathlib import Path
from typing import Any

from bridge import serve

sys.path.insert(0, str(Path.cwd()))

from ale_run.base_interface import SandboxSpec
from ale_run.environments import task_data
from ale_run.environments.providers.static import StaticProvider
from ale_run.orchestration.config_loader import _build_environment_from_path
from ale_run.orchestration.factory import EnvironmentRouter
from ale_run.tasks.driver import TaskDriver
from ale_run.tasks.loader import TaskLoader

GRADING_SECONDS = 7200


class Attempt:
    """One task on one machine."""

    def __init__(self, task: str, provider: str | None, url: str | None) -> None:
        self.task = task
        self.meta = TaskLoader(task).load(0)
        self.data = self.meta["task_data"]
        self.snapshot = self.meta.get("image_category") or self.meta["snapshot_name"]
        self.box: Any = None
        self.session: Any = None
        if url:
            self.provider = StaticProvider({"endpoint": url, "image": "ale-ubuntu22"})
            self.source = "baked_in_sandbox"
        else:
            environment, artifacts = _build_environment_from_path(provider, base_dir=Path.cwd())
            self.provider = EnvironmentRouter(environment).provider_for(self.snapshot)
            self.source = artifacts.task_data_source

    async def begin(self) -> None:
        needs = {key: self.meta.get(key) for key in ("machine_type", "gpu")}
        self.box = await self.provider.acquire(SandboxSpec(snapshot=self.snapshot, os="linux", **needs))
        self.session = self.provider.open_session(self.box)
        await self._forget()
        if self.data.requires_task_data:
            await task_data.select(self.source).stage_input(self.box, self.data, source=self.source)
        self.driver = TaskDriver(self.task, self.session, 0, os_type="linux")
        await self.driver.setup()

    async def evaluate(self) -> float:
        if self.data.requires_task_data:
            await task_data.select(self.source).stage_reference(self.box, self.data, source=self.source)
        result = await asyncio.wait_for(self.driver.evaluate(), GRADING_SECONDS)
        score = result.get("score", result.get("final_score"))
        if result.get("error") or score is None:
            raise RuntimeError(result.get("error") or "there is no score")
        return float(score)

    async def end(self) -> None:
        if self.session:
            self.session.computer.interface.force_close()
        if self.box:
            await self.provider.release(self.box, mode="delete")

    async def _forget(self) -> None:
        """A guest that is used again would still hold the last attempt's output, and the unpacked answers."""
        if not (isinstance(self.provider, StaticProvider) and self.data.requires_task_data):
            return
        parts = (self.box.task_data_root, self.data.domain_name, self.data.task_name, self.data.variant_name)
        folder = shlex.quote("/".join(parts))
        await self.box.run_command(f"cd {folder} && rm -rf output/* && [ -e reference.7z ] && rm -rf reference")


class Exam:
    def __init__(self) -> None:
        self.run = asyncio.new_event_loop().run_until_complete
        self.attempt: Attempt | None = None

    def describe(self, task: str) -> dict[str, object]:
        meta = TaskLoader(task).load(0)
        return {"instruction": meta["description"], "os": meta["os_type"], "seconds": meta.get("timeout_s")}

    def reset(
        self, task: str | None = None, provider: str | None = None, url: str | None = None, **_: object
    ) -> dict[str, object]:
        if not task:
            raise ValueError("a provider makes a machine only for a task; give --tasks, or --guest")
        self.release()
        self.attempt = Attempt(task, provider, url)
        self.run(self.attempt.begin())
        return {"url": self.attempt.box.endpoint}

    def evaluate(self) -> float:
        if not self.attempt:
            raise ValueError("no task has been set up")
        return self.run(self.attempt.evaluate())

    def release(self) -> None:
        attempt, self.attempt = self.attempt, None
        if attempt:
            self.run(attempt.end())

    close = release


if __name__ == "__main__":
    serve(Exam())
