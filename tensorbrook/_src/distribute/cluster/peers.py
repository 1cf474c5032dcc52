"""Messages between the tasks of a cluster, none of which is special."""

from __future__ import annotations

import asyncio
import contextlib
import math
import queue
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.distribute.cluster import network
from tensorbrook._src.distribute.cluster.spec import ClusterSpec, Member


class Peers:
    """Listens on this task's address, and waits until it has reached all other `members`."""

    def __init__(
        self, cluster: ClusterSpec, own: Member, members: Sequence[Member], timeout: float
    ) -> None:
        addresses = [cluster.task_address(*member) for member in members]
        self._names = [
            f"/job:{job}/task:{index} ({address})"
            for (job, index), address in zip(members, addresses, strict=True)
        ]
        self._position = members.index(own)
        # None follows a member's last message.
        self._inboxes: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in members]
        self._comms: dict[int, Any] = {}
        self._listener = network.listen(addresses[self._position], self._collect)
        try:
            network.wait(self._reach_all(addresses, timeout))
        except BaseException:
            self.close()
            raise

    async def _collect(self, comm: Any) -> None:
        inbox = self._inboxes[await comm.read()]
        try:
            while True:
                inbox.put((await comm.read())["frames"])
        finally:
            inbox.put(None)

    async def _reach_all(self, addresses: list[str], timeout: float) -> None:
        missing = []

        async def reach(position: int) -> None:
            try:
                comm = self._comms[position] = await network.connect(addresses[position], timeout)
                await comm.write(self._position)
            except OSError as error:
                missing.append(f"{self._names[position]}: {error}")

        await asyncio.gather(*map(reach, set(range(len(addresses))) - {self._position}))
        if missing:
            message = f"Waited {timeout:g} s in vain for {'; '.join(missing)}"
            raise errors.DeadlineExceededError(None, None, message)

    def _gone(self, position: int) -> errors.OpError:
        return errors.UnavailableError(None, None, f"{self._names[position]} has exited or died.")

    def send(self, position: int, payload: Any) -> None:
        """Returns once the arrays in `payload` may be changed."""

        async def write(comm: Any, frames: Any) -> None:
            await comm.write({"frames": frames})
            await network.flush(comm)

        try:
            network.wait(write(self._comms[position], network.to_frames(payload)))
        except OSError:
            raise self._gone(position) from None

    def receive(self, position: int, timeout: float) -> Any:
        """A member's next message. Raises TimeoutError, or UnavailableError if it is gone."""
        inbox = self._inboxes[position]
        try:
            frames = inbox.get(timeout=None if math.isinf(timeout) else max(timeout, 0))
        except queue.Empty:
            raise TimeoutError from None
        if frames is None:
            inbox.put(None)
            raise self._gone(position)
        return network.from_frames(frames)

    def close(self) -> None:
        async def close_all() -> None:
            self._listener.stop()
            for comm in self._comms.values():
                with contextlib.suppress(OSError):
                    await comm.close()

        network.wait(close_all())
