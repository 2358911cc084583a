"""A tmpfs in a mount namespace of its own, to which a test moves gpuvet."""

import contextlib
import os
import shlex
import subprocess
from pathlib import Path

import pytest

PAGE = os.sysconf("SC_PAGE_SIZE")


class SmallDisk:
    """gpuvet knows it as `name`, and the test sees it at `path`."""

    def __init__(self, name, holder):
        self.name = name
        self.path = Path(f"/proc/{holder}/root{name}")

    def leave(self, pages):
        self.free()
        facts = os.statvfs(self.path)
        with (self.path / "ballast").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, facts.f_bavail * facts.f_frsize - pages * PAGE)

    def free(self):
        (self.path / "ballast").unlink(missing_ok=True)


@contextlib.contextmanager
def small_disk(gpuvet):
    (name := gpuvet.folder / "disk").mkdir()
    is_root = os.geteuid() == 0
    command = ["unshare", "--mount", *([] if is_root else ["--map-root-user"]), "sh", "-c"]
    command += [f'mount -t tmpfs -o size={512 * PAGE} small "$0" && echo mounted && exec cat', name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("a full disk needs the right to make a mount namespace")
        enter = ["nsenter", f"--target={holder.pid}", "--mount", f"--wd=/proc/{holder.pid}/root{gpuvet.folder}"]
        enter += [] if is_root else ["--user", "--preserve-credentials"]
        wrapper = gpuvet.folder / "gpuvet-on-disk"
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*enter, str(gpuvet.program)])} "$@"\n')
        wrapper.chmod(0o755)
        gpuvet.program = wrapper
        yield SmallDisk(name, holder.pid)
