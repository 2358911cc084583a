"""The committed catalogues and docs/benchmarks.md must say what the workers say."""

import json
import shutil
import subprocess
import sys

import pytest
from conftest import REPOSITORY, Gpuvet

SCRIPT = "scripts/update-catalogues"
REFERENCE = "docs/benchmarks.md"
HARDWARE_RUNS = "docs/real-hardware.json"
OPTIONAL_WORKERS = ("cuda", "blas", "cublas", "dnn", "nccl", "onnx", "torch")
CATALOGUES = {name: f"src/workers/{name}/catalogue.json" for name in OPTIONAL_WORKERS}


def update(repository, *arguments):
    command = [sys.executable, repository / SCRIPT, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture
def copy(tmp_path):
    """Of the script and the files that it reads and writes."""
    for name in (SCRIPT, REFERENCE, HARDWARE_RUNS, *CATALOGUES.values()):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("name", [REFERENCE, *CATALOGUES.values()])
def test_the_committed_file_is_what_the_build_gives(copy, build_dir, name):
    if name != REFERENCE and not (build_dir / f"libexec/gpuvet/gpuvet-{name.split('/')[2]}").is_file():
        pytest.skip("this build has no such worker to compare with")
    (copy / name).unlink()
    done = update(copy, build_dir)
    assert done.returncode == 0, done.stderr
    assert (copy / name).read_text() == (REPOSITORY / name).read_text(), f"{name} is stale; run {SCRIPT}"


def test_check_names_a_stale_file_and_leaves_it(copy, build_dir):
    (copy / REFERENCE).write_text("old\n")
    done = update(copy, "--check", build_dir)
    assert done.returncode == 1
    assert f"{REFERENCE} is stale" in done.stdout
    assert (copy / REFERENCE).read_text() == "old\n"


def test_only_what_the_data_file_names_has_run_on_real_hardware(copy, build_dir):
    (copy / HARDWARE_RUNS).write_text(json.dumps({"T4": ["mem-bw", "milabench-t5"]}))
    assert update(copy, build_dir).returncode == 0
    text = (copy / REFERENCE).read_text()
    said = {part.split()[0]: part.splitlines()[2].partition("Real hardware: ")[2] for part in text.split("\n## ")}
    assert (said["mem-bw"], said["gemm-flops"]) == ("T4.", "not yet.")
    assert [line.split("`")[1] for line in text.splitlines() if line.endswith("| T4 |")] == ["t5"]

    (copy / HARDWARE_RUNS).write_text(json.dumps({"T4": ["mem-bandwidth"]}))
    assert "names mem-bandwidth, which is no benchmark" in update(copy, build_dir).stderr


def test_a_missing_build_is_named(copy):
    done = update(copy, copy / "nowhere")
    assert done.returncode == 2
    assert "no usable build in" in done.stderr


def test_without_the_gpu_workers_their_benchmarks_are_known_but_cannot_run(build_dir, tmp_path):
    tree = tmp_path / "tree"
    for folder in ("bin", "libexec", "share"):
        shutil.copytree(
            build_dir / folder, tree / folder, ignore=shutil.ignore_patterns(*(f"gpuvet-{name}" for name in CATALOGUES))
        )
    if (build_dir / "lib").is_dir():
        (tree / "lib").symlink_to(build_dir / "lib")
    for name, path in CATALOGUES.items():
        shutil.copy(REPOSITORY / path, tree / f"libexec/gpuvet/{name}.json")
    gpuvet = Gpuvet(tree / "bin/gpuvet", tmp_path)

    assert {"gpu-stream", "gemm-flops"} <= set(json.loads(gpuvet("benchmark", "list").stdout))
    listing = ("benchmark", "list-parameters", "--json")
    assert gpuvet(*listing).stdout == Gpuvet(build_dir / "bin/gpuvet", tmp_path)(*listing).stdout
    assert gpuvet("benchmark", "run", "gpu-stream").returncode == 3
    mistyped = gpuvet("benchmark", "run", "gemm-flops", "--precison", "fp32")
    assert mistyped.returncode == 2
    assert "'precision'" in mistyped.stderr
    assert "built without its cuda worker" in gpuvet("version").stdout
