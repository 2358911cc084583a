"""Starts ranks of the net worker by hand, so that a test can place, stop and kill each one."""

import contextlib
import json
import os
import signal
import subprocess

from servers import free_port


class Rank:
    def __init__(self, command, request, variables):
        words = [f"{name}={value}" for name, value in (variables | {"GPUVET_EVENT_FD": 1}).items()]
        self.process = subprocess.Popen(
            [*command[:-1], "env", *words, command[-1], "run"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"PATH": os.environ["PATH"]},
            start_new_session=True,
        )
        self.events = []
        self.tell(request)

    def tell(self, message):
        self.process.stdin.write(json.dumps(message) + "\n")
        self.process.stdin.flush()

    def reach(self, text):
        """Reads events until one holds the text."""
        for line in self.process.stdout:
            self.events.append(json.loads(line))
            if text in line:
                return self
        raise AssertionError(f"no {text} in {self.events}")

    def _all(self, kind):
        if not self.events or self.events[-1]["event"] != "end":
            self.reach('"event":"end"')
        return [event for event in self.events if event["event"] == kind]

    def figures(self):
        assert not self._all("problem"), self.messages("problem")
        return {event["metric"]: event["value"] for event in self._all("figure")}

    def messages(self, kind):
        return [event["message"] for event in self._all(kind)]

    def problem(self):
        (problem,) = self._all("problem")
        return problem["return_code"], problem["message"]

    def situation(self):
        (problem,) = self._all("problem")
        return problem.get("kind"), problem.get("nodes")


class Ranks(contextlib.ExitStack):
    def __init__(self, build_dir):
        super().__init__()
        self.worker = str(build_dir / "libexec/gpuvet/gpuvet-net")
        self.variables = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "GPUVET_JOIN_TIMEOUT": 30}

    def one(self, rank, size, node, parameters, enter=(), **variables):
        request = {"protocol": 1, "benchmark": "tcp-bw", "parameters": parameters, "seed": 5 + rank}
        place = {"RANK": rank, "WORLD_SIZE": size, "GPUVET_NODE_NAME": node}
        started = Rank([*enter, self.worker], request, self.variables | place | variables)
        self.enter_context(started.process)
        self.callback(self._kill, started.process)
        return started

    def on(self, nodes, parameters, **variables):
        """All on loopback, with a rank for each name."""
        return [self.one(rank, len(nodes), node, parameters, **variables) for rank, node in enumerate(nodes)]

    def in_cluster(self, cluster, nodes, parameters):
        """Rank 0 comes first, and they meet at its address."""
        return [
            self.one(rank, len(nodes), node, parameters, cluster.command(node), MASTER_ADDR=cluster.addresses[nodes[0]])
            for rank, node in enumerate(nodes)
        ]

    @staticmethod
    def _kill(process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
