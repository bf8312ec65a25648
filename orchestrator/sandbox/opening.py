"""What one contained command gets beside the files that every such command sees."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Mount:
    folder: Path
    """Where writes go."""
    below: tuple[Path, ...] = ()
    """For an overlay: the folders that show through, the lowest first. They are never written."""
    work: Path | None = None
    """For an overlay: the kernel's scratch folder."""


@dataclass(frozen=True)
class Opening:
    network: bool = False
    """Whether it shares this machine's network. If not, it has a loopback of its own."""
    mounts: Mapping[Path, Mount] = field(default_factory=dict)
    """For each path inside, what is seen there. sandbox-runtime shows only the folder, at its own path."""
    proxy_port: int | None = None
    """For sandbox-runtime: a proxy on this machine's loopback, which takes the place of its own."""
