"""Runs `gpuvet node health` on a staged machine.

node.machine.xid(1, 79)
assert node.health().faults() == [("fail", "xid-fatal", node.uuid(1))]
"""

import json
import re
import time
from pathlib import Path

from acting import is_alive
from machines import Machine

PAGE = Path(__file__).resolve().parents[2] / "docs" / "health.md"
DOCUMENTED_CODES = set(re.findall(r"`([a-z-]+)`", PAGE.read_text().partition("## Finding codes")[2]))
EXIT_CODES = {"pass": 0, "warn": 0, "fail": 1, "incomplete": 3}
MINUTE = 60
HOUR = 3600


class Report:
    """A verdict, which must have its exit code, documented codes, and an action for every fault."""

    def __init__(self, done, seconds):
        self.stdout, self.seconds = done.stdout, seconds
        document = json.loads(done.stdout)
        assert "verdict" in document, done.stderr
        self.verdict, self.all = document["verdict"], document["findings"]
        assert done.returncode == EXIT_CODES[self.verdict]
        for finding in self.all:
            assert finding["code"] in DOCUMENTED_CODES
            assert finding["action"] or finding["status"] in ("pass", "unchecked"), finding

    def findings(self, check=None, **fields):
        fields |= {"check": f"health/{check}"} if check else {}
        return [finding for finding in self.all if fields.items() <= finding.items()]

    def the(self, check=None, **fields):
        found = self.findings(check, **fields)
        assert len(found) == 1, found or self.stdout
        return found[0]

    def faults(self):
        return [
            (finding["status"], finding["code"], finding["device"])
            for finding in self.all
            if finding["status"] not in ("pass", "unchecked")
        ]

    def unchecked(self):
        return {finding["check"].removeprefix("health/") for finding in self.findings(status="unchecked")}


class Node:
    def __init__(self, gpuvet, build_dir, gpus=2):
        self.gpuvet = gpuvet
        self.machine = Machine(gpuvet.folder / "machine", build_dir, gpus)
        self.gpus = self.machine.gpus

    def uuid(self, gpu):
        return self.gpus[gpu]["uuid"]

    def history_file(self):
        return self.gpuvet.env["GPUVET_STATE_DIR"] / "health" / f"{self.machine.boot_id}.json"

    def every_gpu(self, **properties):
        for gpu in self.gpus:
            gpu.update(properties)

    def run(self, *arguments, **variables):
        return self.gpuvet("node", "health", *arguments, env=self.machine.environment(**variables))

    def health(self, *arguments, after=0, timeout="30s", **variables):
        """`after` more seconds of the machine's time. The timeout is one that no load on the tester uses up."""
        self.machine.uptime += after
        env = self.machine.environment(**variables)
        start = time.monotonic()
        done = self.gpuvet("node", "health", "--json", "--timeout", timeout, *arguments, env=env)
        return Report(done, time.monotonic() - start)


def helpers_of(node):
    """The processes that read this test's machine, by pid, with their names."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if bytes(node.machine.sysroot) in (folder / "environ").read_bytes() and is_alive(folder.name):
                found[int(folder.name)] = (folder / "comm").read_text().strip()
        except OSError:
            continue
    return found


def only(status, code, device):
    """The faults of a report with this one, or with none if `status` is None."""
    return [(status, code, device)] if status else []
