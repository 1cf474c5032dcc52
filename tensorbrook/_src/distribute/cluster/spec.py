"""tf.train.ClusterSpec."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

# A task: its job and its index.
Member = tuple[str, int]


def _address(address: Any) -> str:
    if not isinstance(address, str | bytes):
        raise TypeError(f"The address of a task must be a string, not {address!r}.")
    return address if isinstance(address, str) else address.decode()


def _tasks(job: Any, tasks: Any) -> dict[int, str]:
    if not isinstance(job, str):
        raise TypeError(f"The name of a job must be a string, not {job!r}.")
    if not isinstance(tasks, list | tuple | Mapping):
        raise TypeError(f"The tasks of job {job!r} must be a list or a dict, not {tasks!r}.")
    pairs = tasks.items() if isinstance(tasks, Mapping) else enumerate(tasks)
    # JSON has only strings for keys.
    numbered = ((int(i) if isinstance(i, str) else operator.index(i), a) for i, a in pairs)
    return {index: _address(address) for index, address in sorted(numbered)}


class ClusterSpec:
    """The address of each task of each job."""

    def __init__(self, cluster: Any) -> None:
        if isinstance(cluster, ClusterSpec):
            cluster = cluster._jobs
        elif type(cluster).__name__ == "ClusterDef":
            cluster = {job.name: dict(job.tasks) for job in cluster.job}
        elif not isinstance(cluster, Mapping):
            raise TypeError(
                "`cluster` must be a dict from names of jobs to their tasks' addresses, a "
                f"ClusterDef or a ClusterSpec, not {cluster!r}."
            )
        self._jobs: dict[str, dict[int, str]] = {
            job: _tasks(job, tasks) for job, tasks in cluster.items()
        }

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return self._jobs == (other._jobs if isinstance(other, ClusterSpec) else other)

    def __repr__(self) -> str:
        return f"ClusterSpec({dict(sorted(self.as_dict().items()))})"

    def _job(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"No such job in cluster: {job_name!r}. It has {self.jobs}.")
        return self._jobs[job_name]

    def _addresses(self) -> dict[Member, str]:
        return {(job, i): a for job, tasks in self._jobs.items() for i, a in tasks.items()}

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def as_dict(self) -> dict[str, Any]:
        """For each job, a list of addresses; or a dict by index, if some indices have no task."""
        return {
            job: list(tasks.values()) if max(tasks, default=0) + 1 == len(tasks) else dict(tasks)
            for job, tasks in self._jobs.items()
        }

    def as_cluster_def(self) -> Any:
        from tensorbrook._src.formats.protos.messages import pb  # It loads protobuf.

        jobs = [{"name": job, "tasks": tasks} for job, tasks in sorted(self._jobs.items())]
        return pb.ClusterDef(job=jobs)

    def num_tasks(self, job_name: str) -> int:
        return len(self._job(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        return list(self._job(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        if task_index not in self._job(job_name):
            raise ValueError(f"No task with index {task_index!r} in job {job_name!r}.")
        return self._jobs[job_name][task_index]

    def job_tasks(self, job_name: str) -> list[str | None]:
        """The addresses by index, with None for an index that has no task."""
        tasks = self._job(job_name)
        return list(map(tasks.get, range(max(tasks, default=-1) + 1)))
