"""Regenerates the example's derived files: the packed tool and grader, the stores and the graders' inputs."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import history
import ledger
import packing

SOURCE = Path(__file__).resolve().parent
ROOT = SOURCE.parent
TASK_SETS = ("targets", "tasks", "held-out")
TOOL_MODULES = ("ledger.py", "fields.py", "queries.py", "bookings.py", "cli.py")
GRADER_MODULES = ("ledger.py", "grading.py")
PRACTICE_SEED = 1


class Derived(NamedTuple):
    """A generated file. Two versions of it are the same when `meaning` gives equal results for them."""

    path: Path
    content: bytes
    meaning: Callable[[bytes], object] = bytes
    executable: bool = False

    def is_current(self) -> bool:
        try:
            same = self.meaning(self.path.read_bytes()) == self.meaning(self.content)
        except (OSError, ValueError):
            return False
        return same and (not self.executable or os.access(self.path, os.X_OK))

    def write(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(self.content)
        self.path.chmod(0o755 if self.executable else 0o644)


def ledger_seed(config: Path) -> int:
    match = re.search(r"^ledger_seed = (\d+)$", config.read_text(encoding="utf-8"), re.MULTILINE)
    if match is None:
        sys.exit(f"{config}: [metadata] needs a ledger_seed")
    return int(match[1])


def derived_files() -> Iterator[Derived]:
    tool = packing.pack([SOURCE / name for name in TOOL_MODULES])
    grader = packing.pack([SOURCE / name for name in GRADER_MODULES])
    practice = ROOT / "environment"
    yield Derived(practice / "depot", tool, packing.unpack, executable=True)
    yield Derived(practice / ledger.STORE_NAME, ledger.encode(history.invent(PRACTICE_SEED)), ledger.decode)

    for config in sorted(path for name in TASK_SETS for path in (ROOT / name).glob("*/task.toml")):
        environment, tests = config.with_name("environment"), config.with_name("tests")
        store = ledger.encode(history.invent(ledger_seed(config)))
        yield Derived(environment / "depot", tool, packing.unpack, executable=True)
        yield Derived(environment / "README.md", (practice / "README.md").read_bytes())
        yield Derived(environment / ledger.STORE_NAME, store, ledger.decode)
        yield Derived(tests / "test.sh", (SOURCE / "test.sh").read_bytes(), executable=True)
        yield Derived(tests / "run-grader", grader, packing.unpack, executable=True)
        yield Derived(tests / "inputs" / ledger.STORE_NAME, store, ledger.decode)
        for path in sorted(environment.glob("*.csv")):
            yield Derived(tests / "inputs" / path.name, path.read_bytes())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing; name stale files and exit 1 if any")
    check = parser.parse_args().check

    files = list(derived_files())
    stale = [file for file in files if not file.is_current()]
    copies = {path for name in TASK_SETS for path in (ROOT / name).glob("*/tests/inputs/*")}
    orphans = sorted(copies - {file.path for file in files})
    for file in stale:
        if not check:
            file.write()
        print("stale:" if check else "wrote:", file.path.relative_to(ROOT))
    for path in orphans:
        if not check:
            path.unlink()
        print("stale:" if check else "removed:", path.relative_to(ROOT))
    return 1 if check and (stale or orphans) else 0


if __name__ == "__main__":
    sys.exit(main())
