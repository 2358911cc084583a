"""Fixtures for the end-to-end tests, which run the built program as a user would."""

import contextlib
import importlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from acted_models import ActedModels
from cluster import Cluster, why_unavailable

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared"


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_shared: reads the reference data in ../shared, and skips without it")


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_shared") and not SHARED.is_dir():
        pytest.skip(f"the reference data is not at {SHARED}")


class Gpuvet:
    """Runs gpuvet in the test's own folder. `env` is laid over ours, and a value of None unsets a variable."""

    def __init__(self, program, folder):
        self.program = program
        self.folder = folder
        self.env = {"GPUVET_WORKER_PATH": None, "GPUVET_SYSROOT": None, "NO_COLOR": None}
        self.env["GPUVET_STATE_DIR"] = folder.with_name(f"{folder.name}-state")
        self.started = []

    def __call__(self, *args, env=None, timeout=60):
        return subprocess.run(
            **self._invocation(args, env), stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=False
        )

    def start(self, *args, env=None, **streams):
        """In the background and in a process group of its own, for tests that send signals."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        self.started.append(subprocess.Popen(**self._invocation(args, env), **streams, start_new_session=True))
        return self.started[-1]

    def _invocation(self, args, env):
        merged = os.environ | self.env | (env or {})
        return {
            "args": [str(self.program), *map(str, args)],
            "cwd": self.folder,
            "env": {name: str(value) for name, value in merged.items() if value is not None},
            "text": True,
            "errors": "replace",
        }


@pytest.fixture(scope="session")
def build_dir():
    folder = Path(os.environ.get("GPUVET_BUILD_DIR", REPOSITORY / "build")).resolve()
    if not folder.is_dir():
        pytest.fail(f"there is no build in {folder}: run scripts/test, or set GPUVET_BUILD_DIR")
    return folder


@pytest.fixture(scope="session")
def shared_dir():
    """For tests marked `needs_shared`."""
    return SHARED


@pytest.fixture
def api(build_dir, monkeypatch):
    """The Python package, set to call the built program."""
    monkeypatch.syspath_prepend(REPOSITORY / "python")
    monkeypatch.setenv("GPUVET_PROGRAM", str(build_dir / "bin" / "gpuvet"))
    return importlib.import_module("gpuvet")


@pytest.fixture(scope="session")
def comma_locale(tmp_path_factory):
    """Made here, since few machines have one installed."""
    folder = tmp_path_factory.mktemp("locale")
    (folder / "ascii").write_text(
        "CHARMAP\n" + "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128)) + "END CHARMAP\n"
    )
    (folder / "source").write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n')
    subprocess.run(
        ["localedef", "-c", "-f", "./ascii", "-i", "./source", "./comma"],
        cwd=folder,
        capture_output=True,
        check=False,
    )
    variables = {"LOCPATH": str(folder), "LC_ALL": "comma"}
    assert subprocess.check_output(["/usr/bin/printf", "%.1f", "2"], env=variables) == b"2,0"
    return variables


@pytest.fixture
def models(gpuvet, build_dir):
    return ActedModels(gpuvet, build_dir)


@pytest.fixture
def gpuvet(build_dir, tmp_path):
    runner = Gpuvet(build_dir / "bin" / "gpuvet", tmp_path)
    yield runner
    for process in runner.started:
        with process:
            process.kill()


@pytest.fixture
def start_cluster(gpuvet, build_dir, tmp_path_factory):
    """Takes the size and options of cluster.Cluster, and moves `gpuvet` to its hub. The hosts see pytest's folders."""
    if reason := why_unavailable():
        pytest.skip(reason)
    with contextlib.ExitStack() as stack:

        def start(size, **options):
            folder = tmp_path_factory.mktemp("cluster")
            stack.callback(shutil.rmtree, folder)  # Each host has a copy of gpuvet.
            visible = [tmp_path_factory.getbasetemp(), build_dir]
            cluster = stack.enter_context(Cluster(folder, size, visible=visible, **options))
            gpuvet.program = cluster.on_hub(gpuvet.program)
            return cluster

        yield start
