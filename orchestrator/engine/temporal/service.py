"""The Temporal service: connecting to it, and our two workflows. One with a single activity works on every server."""

import os
from datetime import timedelta

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.service import TLSConfig

from orchestrator.core.errors import Paused, UsageError
from orchestrator.core.secrets.redaction import learn_secret, one_line
from orchestrator.core.settings import Project
from orchestrator.core.version import VERSION

ACTIVITY = "orchestrator-step"
# Only a lost worker uses one up, and each costs money.
ATTEMPTS = 3


@workflow.defn(name="orchestrator-step", sandboxed=False)
class StepWorkflow:
    @workflow.run
    async def run(self, version: str, order: bytes, takeover_s: float) -> bytes:
        receipt: bytes = await workflow.execute_activity(
            ACTIVITY,
            args=[version, order],
            result_type=bytes,
            # The worker enforces the real limits, on each agent and each gate.
            start_to_close_timeout=timedelta(days=1),
            heartbeat_timeout=timedelta(seconds=takeover_s),
            retry_policy=RetryPolicy(maximum_attempts=ATTEMPTS),
        )
        return receipt


@workflow.defn(name="orchestrator-ping", sandboxed=False)
class PingWorkflow:
    """Any living worker answers, even one whose every step is taken."""

    @workflow.run
    async def run(self) -> str:
        return VERSION


async def connect(project: Project) -> Client:
    engine = project.settings.engine
    key = os.environ.get(engine.api_key_env or "TEMPORAL_API_KEY", "").strip()
    if engine.api_key_env and not key:
        raise UsageError(f"{engine.api_key_env} is not set, and `[engine] api_key_env` names it", "Export it.")
    learn_secret(key)
    try:
        files = (engine.tls_ca_file, engine.tls_cert_file, engine.tls_key_file)
        ca, cert, secret = (project.path(file).read_bytes() if file else None for file in files)
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}, which [engine] names: {error.strerror}") from None
    encrypted = bool(key or ca or cert) if engine.tls is None else engine.tls
    tls = encrypted and TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=secret)
    try:
        return await Client.connect(engine.address, namespace=engine.namespace, api_key=key or None, tls=tls)
    except (RuntimeError, ValueError) as error:
        raise no_server(project, error) from None


def no_server(project: Project, error: object) -> Paused:
    return Paused(
        f"cannot reach the Temporal server at {project.settings.engine.address}: {one_line(str(error))[:300]}",
        "Start it, or check [engine] in the settings. All work is kept: run the same command again.",
    )
