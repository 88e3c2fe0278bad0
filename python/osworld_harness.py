"""Reset, snapshots and grading by OSWorld's own DesktopEnv."""

import contextlib
import importlib
import json
import logging
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bridge import serve  # isort: split

import requests
from desktop_env import desktop_env

# The providers whose snapshots hold a running machine, and how each deletes one, which OSWorld never does.
DELETION = {
    "vmware": ["vmrun", "deleteSnapshot", "{machine}", "{name}"],
    "virtualbox": ["VBoxManage", "snapshot", "{machine}", "delete", "{name}"],
}


class Running:
    """The provider of a guest that runs already. Nothing puts it back."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.address = f"{parts.hostname}:{parts.port or 80}:9222:8006:8080"

    def get_ip_address(self, _path: str) -> str:
        return self.address

    def start_emulator(self, *_: object) -> None: ...

    def revert_to_snapshot(self, *_: object) -> None: ...

    def stop_emulator(self, *_: object) -> None: ...


def value_of(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text


def open_desktop(provider: str | None, url: str | None, options: dict[str, object]) -> Any:
    """A provider of the user's own is named as `module:Class`."""
    options = {"require_a11y_tree": False, "headless": True, **options}
    if provider and ":" not in provider:
        return desktop_env.DesktopEnv(provider_name=provider, **options)
    module, _, name = (provider or "").partition(":")
    own = Running(url) if url else getattr(importlib.import_module(module), name)()
    # OSWorld has no registry of providers. Under this name it takes a new machine to be clean.
    desktop_env.create_vm_manager_and_provider = lambda *_, **__: (None, own)
    return desktop_env.DesktopEnv(provider_name="docker", **{"path_to_vm": "own", **options})


class SetupFaults(logging.Handler):
    """OSWorld only logs a step that the guest could not run, and the task would then score zero."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.found: list[str] = []
        logging.getLogger("desktopenv").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith("Failed to launch application"):
            self.found.append(record.getMessage())


class OsWorld:
    def __init__(self) -> None:
        self.desktop: Any = None
        self.faults = SetupFaults()
        # Results are fetched to a folder named by the task, and two machines may have the same task.
        self.cache = tempfile.mkdtemp(prefix="rsi-osworld-")

    def reset(
        self,
        options: dict[str, str],
        provider: str | None = None,
        url: str | None = None,
        password: str | None = None,
        task: str | None = None,
    ) -> dict[str, object]:
        if self.desktop:
            # It counts only its own steps as use, and would otherwise leave the machine as it is.
            self.desktop.is_environment_used = True
        else:
            arguments = {key: value_of(text) for key, text in options.items()}
            self.desktop = open_desktop(
                provider, url, {"client_password": password or "", **arguments, "cache_dir": self.cache}
            )
        shutil.rmtree(self.cache, ignore_errors=True)
        self.faults.found.clear()
        self.desktop.reset(json.loads(Path(task).read_bytes()) if task else None)
        if self.faults.found:
            raise RuntimeError(self.faults.found[0])
        return self._address()

    def save(self, name: str) -> None:
        self.desktop.provider.save_state(self.desktop.path_to_vm, name)

    def revert(self, name: str) -> dict[str, object]:
        desktop = self.desktop
        desktop.provider.revert_to_snapshot(desktop.path_to_vm, name)
        desktop._start_emulator()
        if command := DELETION.get(desktop.provider_name):
            machine = desktop.path_to_vm
            if desktop.provider_name == "virtualbox":
                machine = desktop.provider._get_vm_uuid(machine)
            with contextlib.suppress(OSError):
                subprocess.run([part.format(machine=machine, name=name) for part in command], check=False)
        return self._address()

    def evaluate(self, gave_up: bool) -> float:
        if gave_up:
            self.desktop.action_history.append("FAIL")
        # Many metrics score a guest that does not answer as a zero.
        self._address()
        score = float(self.desktop.evaluate())
        self._address()
        return score

    def release(self) -> None:
        """The machine is kept for the next reset."""

    def close(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)
        if self.desktop:
            self.desktop.close()

    def _address(self) -> dict[str, object]:
        """Raises unless the guest answers."""
        desktop = self.desktop
        url = f"http://{desktop.vm_ip}:{desktop.server_port}"
        requests.get(f"{url}/platform", timeout=60).raise_for_status()
        has_snapshots = desktop.provider_name in DELETION or getattr(desktop.provider, "has_snapshots", False)
        return {"url": url, "password": desktop.client_password, "hasSnapshots": has_snapshots}


if __name__ == "__main__":
    serve(OsWorld())
