"""Clusters of real processes, on loopback."""

import json
import os
import subprocess
import sys

import tensorbrook as tf
from tests.distribute.processes import free_addresses

SERVER = """
import os, sys, threading
import tensorbrook as tf
resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
server = tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id)
threading.Thread(target=lambda: sys.stdin.read() or os._exit(0), daemon=True).start()
print("ready", flush=True)
server.join()
"""


class Cluster:
    """Its servers end with the process that started them."""

    def __init__(self, **counts):
        addresses = iter(free_addresses(sum(counts.values())))
        self.jobs = {job: [next(addresses) for _ in range(count)] for job, count in counts.items()}
        self.spec = tf.train.ClusterSpec(self.jobs)
        self.resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(self.spec)
        self.processes = {}

    def launch(self, job, index, source=SERVER, arguments=(), **environment):
        config = json.dumps({"cluster": self.jobs, "task": {"type": job, "index": index}})
        self.processes[job, index] = process = subprocess.Popen(
            [sys.executable, "-c", source, *map(str, arguments)],
            env=os.environ | {"TF_CONFIG": config} | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return process

    def start(self, *members):
        members = members or [(job, i) for job in self.jobs for i in range(len(self.jobs[job]))]
        started = [self.launch(*member) for member in members if member not in self.processes]
        for process in started:
            assert process.stdout.readline() == "ready\n"
        return self

    def kill(self, job, index):
        with self.processes.pop((job, index)) as process:
            process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for member in list(self.processes):
            self.kill(*member)
