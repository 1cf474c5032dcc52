"""tf.distribute.Server."""

from __future__ import annotations

import threading
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.distribute.cluster import network, security
from tensorbrook._src.distribute.cluster.spec import ClusterSpec
from tensorbrook._src.distribute.cluster.store import Store
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb


def require_known_protocol(protocol: str | None) -> None:
    """TensorFlow programs name gRPC, which stands here for the one protocol that there is."""
    if protocol not in (None, "", "grpc"):
        raise errors.NotFoundError(None, None, f"The protocol must be 'grpc', not {protocol!r}.")


def _only(choices: list[Any], argument: str) -> Any:
    if len(choices) != 1:
        raise ValueError(f"Must specify an explicit `{argument}`: one of {choices}.")
    return choices[0]


class Server:
    """Runs ops and keeps variables for other processes, on the address of its own task alone."""

    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: Any = None,
        start: bool = True,
    ) -> None:
        definition = pb.ServerDef()
        if type(server_or_cluster_def).__name__ == "ServerDef":
            definition.CopyFrom(parsing.adopt(pb.ServerDef, server_or_cluster_def))
            job_name = job_name or definition.job_name
            task_index = definition.task_index if task_index is None else task_index
            server_or_cluster_def = definition.cluster
        cluster = ClusterSpec(server_or_cluster_def)
        definition.cluster.CopyFrom(cluster.as_cluster_def())
        definition.job_name = job = job_name or _only(cluster.jobs, "job_name")
        if task_index is None:
            task_index = _only(cluster.task_indices(job), "task_index")
        definition.task_index = task_index
        definition.protocol = protocol or definition.protocol or "grpc"
        require_known_protocol(definition.protocol)
        if config is not None:
            definition.default_session_config.CopyFrom(parsing.adopt(pb.ConfigProto, config))
        if definition.default_session_config.device_count.get("CPU", 1) != 1:
            raise NotImplementedError("A task has one CPU device, whatever `device_count` says.")
        self._definition = definition
        self._host, self._port = security.split_address(cluster.task_address(job, task_index))
        self._store, self._listener = Store(), None
        if start:
            self.start()

    @staticmethod
    def create_local_server(config: Any = None, start: bool = True) -> Server:
        """The server of a cluster of one task, on a free loopback port."""
        return Server({"localhost": ["localhost:0"]}, config=config, start=start)

    @property
    def server_def(self) -> Any:
        return self._definition

    @property
    def target(self) -> str:
        """Its address. Port 0 has become a real one once it has started."""
        return f"grpc://{security.join_address(self._host, self._port)}"

    async def _serve(self, comm: Any) -> None:
        while True:
            message = await comm.read()
            request = message["client"], message["released"], message["frames"]
            await comm.write(await self._store.handle(*request))

    def start(self) -> None:
        if self._listener is None:
            self._listener = listener = network.listen(self.target, self._serve)
            self._port = listener.get_host_port()[1]

    def join(self) -> None:
        """Serves until the process is ended."""
        self.start()
        threading.Event().wait()
