"""The containers that a CI job starts, as `[services]` that run this machine's own PostgreSQL and Redis."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from shutil import which
from typing import Any

from orchestrator.core.settings import Service
from orchestrator.onboarding.shell import Container
from orchestrator.onboarding.sources import document, listed, mapping

PORTS = {"postgres": 5432, "redis": 6379}
_DEBIAN = "/usr/lib/postgresql/*/bin"


def declared_by(job: dict[str, Any]) -> list[Container]:
    """In a job that is a container itself, tests call a service by a host name that only CI has."""
    found = [_container(name, mapping(spec)) for name, spec in mapping(job, "services").items()]
    return [container._replace(image="") for container in found] if "container" in job else found


def composed_by(job: dict[str, Any], root: Path) -> Iterator[Container]:
    """Those that a step names to `docker compose up`."""
    for step in map(mapping, listed(job.get("steps"))):
        for names in re.findall(r"docker[ -]compose up (.*)", str(step.get("run", ""))):
            files = [*root.glob("compose.y*ml"), *root.glob("docker-compose.y*ml")]
            specs = mapping(document(files[0]), "services") if files else {}
            yield from (_container(name, mapping(specs[name])) for name in names.split() if name in specs)


def _container(name: str, spec: dict[str, Any]) -> Container:
    image = str(spec.get("image", "")).partition("@")[0].rpartition("/")[2].partition(":")[0]
    given = spec.get("env") or spec.get("environment") or {}
    env = given if isinstance(given, dict) else dict(str(item).partition("=")[::2] for item in listed(given))
    env = {key: value for key, value in env.items() if re.fullmatch(r"[\w-]+", str(value))}
    user = env.get("POSTGRES_USER", "postgres")
    mapped = re.search(rf"(\d+):{PORTS.get(image)}\b", str(spec.get("ports")))
    port = int(mapped[1]) if mapped else PORTS.get(image, 0)
    return Container(name, image, port, user, str(env.get("POSTGRES_DB", user)))


def service_for(container: Container, env: dict[str, str | int]) -> Service:
    port = container.port
    if container.image == "redis":
        run = f'redis-server --bind 127.0.0.1 --port {port} --dir "$SERVICE_DIR"'
        return Service(run, f"redis-cli -p {port} ping | grep PONG", env)
    steps = [f'initdb -U {container.user} -A trust -E UTF8 -N "$SERVICE_DIR"']
    if not which("initdb"):
        steps.insert(0, f"PATH=$PATH:$(ls -dv {_DEBIAN} | tail -1)")
    if container.database != "postgres":
        create = shlex.quote(f'CREATE DATABASE "{container.database}"')
        steps.append(f'echo {create} | postgres --single -F -D "$SERVICE_DIR" postgres')
    steps.append(f'postgres -F -D "$SERVICE_DIR" -k "" -p {port}')
    return Service(" && ".join(steps), f"pg_isready -h 127.0.0.1 -p {port} -U {container.user}", env)


def what_to_install(container: Container) -> str:
    if container.image == "redis":
        return "" if which("redis-server") else "redis-server"
    return "" if which("initdb") or any(Path("/").glob(_DEBIAN[1:])) else "postgresql"
