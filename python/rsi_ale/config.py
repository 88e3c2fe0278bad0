from dataclasses import dataclass, field
from typing import ClassVar


@dataclass
class RsiConfig:
    name: ClassVar[str] = "rsi"
    model: str = ""
    workspace: str = "."
    command: list[str] = field(default_factory=lambda: ["rsi"])
    # More flags of `rsi run`, such as ["--frozen", "v1"].
    flags: list[str] = field(default_factory=list)
