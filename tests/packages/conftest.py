"""The packages that scripts/release left in the folder GPUVET_PACKAGES, each installed as a user would."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Installed:
    folder: Path  # All that the installation wrote.
    tree: Path
    command: Path


@pytest.fixture(scope="session")
def packages():
    if not os.environ.get("GPUVET_PACKAGES"):
        pytest.skip("there are no packages to test: scripts/release makes them, and sets GPUVET_PACKAGES")
    return Path(os.environ["GPUVET_PACKAGES"])


@pytest.fixture(scope="session")
def place(packages):
    """Unlike pytest's own folders, it is open to other users."""
    with tempfile.TemporaryDirectory(prefix="gpuvet packages ") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def tarball(packages, place):
    (package,) = packages.glob("*.tar.gz")
    (folder := place / "tarball").mkdir()
    subprocess.run(["tar", "-xf", package, "-C", folder], check=True)
    (tree,) = folder.iterdir()
    return Installed(folder, tree, tree / "bin/gpuvet")


@pytest.fixture(scope="session")
def deb(packages, place):
    """Installed by dpkg in a root of its own, which has no record of the C library."""
    (package,) = packages.glob("*.deb")
    folder = place / "deb"
    (folder / "var/lib/dpkg").mkdir(parents=True)
    options = [
        f"--root={folder}",
        f"--log={folder}/log",
        "--force-not-root",
        "--force-bad-path",
        "--ignore-depends=libc6",
    ]
    subprocess.run(["dpkg", *options, "--install", package], check=True)
    return Installed(folder, folder / "usr", folder / "usr/bin/gpuvet")


@pytest.fixture(scope="session")
def wheel(packages, place):
    (package,) = packages.glob("*.whl")
    folder = place / "wheel"
    # The system's Python, since one under a home folder may be closed to other users.
    python = "/usr/bin/python3" if os.path.exists("/usr/bin/python3") else sys.executable
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", package], check=True)
    (tree,) = folder.glob("lib/python*/site-packages/gpuvet")
    return Installed(folder, tree, folder / "bin/gpuvet")


@pytest.fixture(params=["tarball", "deb", "wheel"])
def installed(request, packages):
    return request.getfixturevalue(request.param)
