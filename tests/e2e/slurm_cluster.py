"""A real Slurm of one node, on loopback, with its own key, ports and folders. slurmd needs root."""

import os
import re
import shlex
import shutil
import subprocess

from acting import wait_until
from servers import free_port, library_path, program, slurm_plugins

NODE = "gpu-node-7"


def as_localhost(*command):
    """Slurm's daemons listen on the address of the host's name, so they get a name of their own."""
    script = 'echo localhost >/proc/sys/kernel/hostname && exec "$@"'
    return [shutil.which("unshare"), "--uts", "/bin/sh", "-c", script, "-", *command]


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.env = {
            "PATH": os.environ["PATH"],
            "SLURM_CONF": str(folder / "slurm.conf"),
            "LD_LIBRARY_PATH": library_path(),
        }
        self.daemons = []
        # What gpuvet finds on its PATH: this cluster's scontrol, in whatever environment it is called.
        self.path = folder / "bin"
        self.path.mkdir()
        words = [*(f"{name}={value}" for name, value in self.env.items()), program("scontrol")]
        (self.path / "scontrol").write_text(f'#!/bin/sh\nexec /usr/bin/env {shlex.join(words)} "$@"\n')
        (self.path / "scontrol").chmod(0o755)

    def start(self, **settings):
        folder = self.folder
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": "localhost(127.0.0.1)",
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "AuthInfo": f"socket={folder}/munge",
            "PluginDir": slurm_plugins(),
            "SlurmUser": "root",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "slurmctld.pid",
            "SlurmdPidFile": folder / "slurmd.pid",
            "ProctrackType": "proctrack/pgid",
            "TaskPlugin": "task/none",
            "MpiDefault": "none",
            "MailProg": shutil.which("true"),
            "SchedulerParameters": "batch_sched_delay=0",
            **settings,
            "NodeName": f"{NODE} NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=1",
            "PartitionName": f"all Nodes={NODE} Default=YES",
        }
        (folder / "slurm.conf").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        files = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
        self._start("munged", "--foreground", "--force", *(f"--{name}={folder / file}" for name, file in files.items()))
        wait_until((folder / "munge").exists)
        self._start("slurmctld", "-D")
        wait_until(lambda: "is UP" in self.run("scontrol", "ping", check=False))
        self._start("slurmd", "-D", "-N", NODE, "-d", program("slurmstepd"))
        wait_until(lambda: self.node()[0].startswith("IDLE") and "NOT_RESPONDING" not in self.node()[0])

    def _start(self, name, *arguments):
        command = as_localhost(program(name), *arguments)
        with (self.folder / f"{name}.log").open("w") as log:
            self.daemons.append(subprocess.Popen(command, env=self.env, stdout=log, stderr=log))

    def stop(self):
        for daemon in reversed(self.daemons):
            daemon.kill()
            daemon.wait()

    def run(self, name, *arguments, check=True):
        command = [program(name), *arguments]
        done = subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True, timeout=60, check=check
        )
        return done.stdout

    def update(self, *changes):
        self.run("scontrol", "update", f"NodeName={NODE}", *changes)

    def node(self):
        """Its state and reason."""
        text = self.run("scontrol", "show", "node", NODE)
        reason = re.search(r"^   Reason=(.*) \[", text, re.M)
        return re.search(r"^   State=(\S+)", text, re.M)[1], reason[1] if reason else ""
