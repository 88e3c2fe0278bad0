import asyncio
import json
import shutil
from pathlib import Path
from typing import Any

from ale_run.base_interface import AgentRunResult, BaseAgentDeployer


class RsiDeployer(BaseAgentDeployer):  # type: ignore[misc]
    """Has `rsi run` attempt the task on the machine that the exam's own runner has set up, and will grade."""

    default_executor = "local"
    supported_executors = frozenset({"local"})

    async def install(self) -> None:
        if not shutil.which(self.config.command[0]):
            raise RuntimeError(f"{self.config.command[0]} is not on PATH.")

    async def launch(self, prompt: str) -> Any:
        folder = Path(self.executor.work_dir).resolve()
        task = folder / "exam"
        task.mkdir(parents=True, exist_ok=True)
        (task / "task.toml").touch()
        (task / "instruction.md").write_text(prompt, "utf-8")
        place = ["--sandbox", "ale", "--guest", self.executor.sandbox.endpoint, "--tasks", str(task)]
        result = await self._rsi("run", *place, "--model", self.config.model, *self.config.flags)
        if "error" in result:
            return AgentRunResult(status="failed", error=result["error"])
        await self._rsi("runs", result["run"], "--export", "atif", "--out", str(folder / "atif"))
        return AgentRunResult(status="completed")

    async def _rsi(self, *arguments: str) -> Any:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *self.config.command, *arguments, "--json", cwd=self.config.workspace, stdout=pipe, stderr=pipe
        )
        try:
            output, complaint = await process.communicate()
        except asyncio.CancelledError:
            process.terminate()
            await process.wait()
            raise
        return json.loads(output) if process.returncode == 0 else {"error": complaint.decode()[-1000:]}

    @classmethod
    def parse_artifacts(cls, *, work_dir: Path, builder: Any, **_: object) -> None:
        """The exam's record gets the Actor's words. The whole trajectories stay in `atif/`."""
        for path in sorted(Path(work_dir).glob("atif/*.actor*.json")):
            for step in json.loads(path.read_bytes())["steps"]:
                if step["source"] == "agent":
                    builder.add_step("agent", message=step["message"], extra={"calls": step.get("tool_calls")})
