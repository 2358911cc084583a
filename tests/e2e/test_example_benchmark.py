"""The one-file benchmark of docs/extending.md, which the build compiles from tests/example."""

import subprocess

from acting import summary
from conftest import REPOSITORY


def test_the_manual_shows_the_whole_file():
    (source,) = (REPOSITORY / "tests/example/benchmarks").iterdir()
    assert f"```cpp\n{source.read_text()}```" in (REPOSITORY / "docs/extending.md").read_text()


def test_that_file_alone_gives_help_validation_and_a_figure(gpuvet, build_dir):
    workers = gpuvet.folder / "workers"
    workers.mkdir()
    (workers / "gpuvet-example").symlink_to(build_dir / "tests/example/gpuvet-example")
    (workers / "example.json").write_bytes(subprocess.check_output([workers / "gpuvet-example", "catalogue"]))
    gpuvet.env["GPUVET_WORKER_PATH"] = workers

    assert "Numbers to sort." in gpuvet("benchmark", "list-parameters", "-n", "cpu-sort").stdout
    assert "at least 2" in gpuvet("benchmark", "run", "cpu-sort", "--count", 1).stderr
    done = gpuvet("benchmark", "run", "cpu-sort", "--count", 1000, "--num_steps", 5, "--output-dir", "out")
    assert done.returncode == 0, done.stdout + done.stderr
    assert summary(gpuvet)["cpu-sort/rate"] > 0
