"""Gets one order to a worker and its receipt back, through restarts of the server, the workers and this process."""

import asyncio
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import CancelledError, TerminatedError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.core.errors import Paused, SetupFault, StepFailed, UsageError
from orchestrator.core.settings import Project
from orchestrator.core.version import VERSION
from orchestrator.engine.temporal import versions
from orchestrator.engine.temporal.messages import MAX_BYTES, Channel, Order, Pulse, Receipt
from orchestrator.engine.temporal.sealing import own_seal
from orchestrator.engine.temporal.service import ATTEMPTS, PingWorkflow, StepWorkflow, connect, no_server

_POLL_S = 1.0
_BRIEF = timedelta(seconds=3)
_NOT_PASSING = (RPCStatusCode.NOT_FOUND, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED)


class Lost(Paused):
    """This dispatch will give no receipt."""

    def __init__(self, message: str, *, cancelled: bool) -> None:
        super().__init__(message, "Look at the workers, then run the same command again.")
        self.cancelled = cancelled


class Dispatcher:
    def __init__(self, project: Project) -> None:
        self._project, self._engine = project, project.settings.engine
        self._seal = own_seal()
        self._client: Client | None = None
        self._asking = asyncio.Lock()
        self._alive_at = -float("inf")
        self._gave_up: tuple[float, Paused] | None = None

    async def run(self, name: str, order: Order, on_pulse: Callable[[Pulse], None]) -> Receipt:
        """Start the dispatch with this name, or attach to it if it exists. Cancelling this cancels it."""
        channel = Channel(self._seal, name)
        if len(payload := channel.pack(replace(order, sent=time.time()))) > MAX_BYTES:
            raise StepFailed(f"the step's input is {len(payload):,} bytes packed, and Temporal takes {MAX_BYTES:,}")
        client = await self.find_worker()
        handle = client.get_workflow_handle(name, result_type=bytes)
        result = asyncio.create_task(self._result(client, handle, payload))
        try:
            while not (await asyncio.wait([result], timeout=_POLL_S))[0]:
                await self._feel_pulse(client, handle, on_pulse)
                await self.find_worker()
        except asyncio.CancelledError:
            with suppress(RPCError):
                await handle.cancel(rpc_timeout=_BRIEF)
            raise
        finally:
            result.cancel()
        self._alive_at = time.monotonic()
        return versions.read_receipt(result.result(), channel, order)

    async def find_worker(self) -> Client:
        """Returns once a worker of our version is known to live. Pauses the run if none shows within `wait_s`."""
        asked = time.monotonic()
        async with self._asking:
            if self._gave_up and self._gave_up[0] > asked:
                raise self._gave_up[1]
            client = self._client = self._client or await connect(self._project)
            while time.monotonic() - self._alive_at > self._engine.takeover_s:
                try:
                    await self._ping(client)
                except SetupFault:
                    raise
                except Paused as trouble:
                    if time.monotonic() - asked > self._engine.wait_s:
                        self._gave_up = time.monotonic(), trouble
                        raise
                    await asyncio.sleep(_POLL_S)
            return client

    async def _ping(self, client: Client) -> None:
        queue, name = self._engine.task_queue, f"ping-{uuid.uuid4().hex}"
        try:
            async with asyncio.timeout(3 * _BRIEF.seconds):
                theirs = await client.execute_workflow(
                    PingWorkflow.run, id=name, task_queue=queue, execution_timeout=_BRIEF
                )
        except WorkflowFailureError:
            where = f"the task queue `{queue}` at {self._engine.address}"
            raise Paused(f"no worker serves {where}", "Start `orchestrator worker`, then run this again.") from None
        except (RPCError, TimeoutError) as error:
            if isinstance(error, RPCError) and error.status in _NOT_PASSING:
                raise UsageError(f"the Temporal server refuses: {error}", "Check [engine] and its key.") from None
            raise no_server(self._project, str(error) or "it does not answer") from None
        versions.require_same(theirs)
        self._alive_at = time.monotonic()

    async def _result(self, client: Client, handle: WorkflowHandle[StepWorkflow, bytes], payload: bytes) -> bytes:
        while True:
            try:
                with suppress(WorkflowAlreadyStartedError):
                    await client.start_workflow(
                        StepWorkflow.run,
                        args=[VERSION, payload, self._engine.takeover_s],
                        id=handle.id,
                        task_queue=self._engine.task_queue,
                        task_timeout=_BRIEF,
                        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                        id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    )
                return await handle.result()
            except RPCError:
                await asyncio.sleep(_POLL_S)
            except WorkflowFailureError as error:
                cause = error.cause.__cause__ or error.cause
                cancelled = isinstance(cause, CancelledError | TerminatedError)
                raise Lost(f"a step was lost on {ATTEMPTS} workers: {cause}", cancelled=cancelled) from None

    async def _feel_pulse(
        self, client: Client, handle: WorkflowHandle[StepWorkflow, bytes], on_pulse: Callable[[Pulse], None]
    ) -> None:
        with suppress(RPCError, TimeoutError):
            async with asyncio.timeout(_BRIEF.seconds):
                described = await handle.describe()
            for activity in described.raw_description.pending_activities:
                if activity.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED:
                    self._alive_at = time.monotonic()
                    heartbeats = await client.data_converter.decode(activity.heartbeat_details.payloads)
                    for pulse in Channel(self._seal, handle.id).pulses(heartbeats):
                        on_pulse(pulse)
