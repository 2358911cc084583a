"""The real Prometheus and Slurm, which `scripts/setup --tests` unpacks into .deps/servers and does not install."""

import shutil
import socket

from conftest import REPOSITORY

TREE = REPOSITORY / ".deps/servers"


def program(name):
    # Debian's set-up would link slurmd to slurmd-wlm.
    unpacked = [TREE / folder / f"{name}{suffix}" for folder in ("usr/bin", "usr/sbin") for suffix in ("", "-wlm")]
    found = next((str(path) for path in unpacked if path.exists()), None) or shutil.which(name)
    assert found, f"there is no {name}: run scripts/setup --tests"
    return found


def slurm_plugins():
    found = next(TREE.glob("usr/lib/*/slurm-wlm"), None)
    assert found, "Slurm is not unpacked: run scripts/setup --tests"
    return found


def library_path():
    return ":".join(map(str, [slurm_plugins(), *TREE.glob("usr/lib/*-linux-*"), *TREE.glob("lib/*-linux-*")]))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
