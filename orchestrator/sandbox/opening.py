"""What one contained command gets beside the files that every such command sees."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Opening:
    network: bool = False
    """Whether it shares this machine's network. If not, it has a loopback of its own."""
    mounts: Mapping[Path, Path] = field(default_factory=dict)
    """For each path inside, the writable folder that is seen there. sandbox-runtime shows it only at its own path."""
    proxy_port: int | None = None
    """For sandbox-runtime: a proxy on this machine's loopback, which takes the place of its own."""
