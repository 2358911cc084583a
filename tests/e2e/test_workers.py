"""Finding workers, their libraries and their GPUs."""

import json
import re
import shutil
from pathlib import Path

import pytest
from acting import ACTOR, WITH_ACTOR, entry, events, run_suite, summary, told
from conftest import Gpuvet

LIBRARY = "libonly-in-this-test.so.1"


def copy_actor(folder, **changes):
    """Gives the environment in which the copy is found."""
    shutil.copytree(ACTOR, folder)
    catalogue = json.loads((ACTOR / "actor.json").read_text()) | changes
    (folder / "actor.json").write_text(json.dumps(catalogue))
    return {"GPUVET_WORKER_PATH": folder}


def test_the_example_in_the_manual_works(gpuvet):
    manual = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    files = re.findall(r"`(workers/[\w.]+)`:\n\n```\w+\n(.*?)```", manual, re.DOTALL)
    assert len(files) == 2
    (gpuvet.folder / "workers").mkdir()
    for name, text in files:
        (gpuvet.folder / name).write_text(text)
        (gpuvet.folder / name).chmod(0o755)
    arguments = ["sort-rate", "--count", "1000", "--run_count", "2", "--output-dir", "out"]
    done = gpuvet("benchmark", "run", *arguments, env={"GPUVET_WORKER_PATH": "workers"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert summary(gpuvet)["sort-rate/1/rate"] > 0


def test_a_third_party_takes_the_place_of_a_built_in_benchmark(gpuvet):
    env = copy_actor(gpuvet.folder / "mine", benchmarks=[{"name": "cpu-stream", "summary": "My own"}])
    (described,) = json.loads(gpuvet("benchmark", "list-parameters", "-n", "cpu-stream", "--json", env=env).stdout)
    assert described["summary"] == "My own"


def test_a_broken_catalogue_costs_only_its_own_benchmarks(gpuvet):
    env = copy_actor(gpuvet.folder / "mine")
    (gpuvet.folder / "mine/a-broken.json").write_text('{"protocol": 1, "worker":')
    done = run_suite(gpuvet, {"act": entry()}, env=env)
    assert done.returncode == 0
    assert re.search(r"warning: .*a-broken\.json", done.stderr)


def test_a_workers_path_stays_text_after_a_prefix(gpuvet):
    env = copy_actor(gpuvet.folder / "it's $(here) ")
    assert run_suite(gpuvet, {"act": entry(mode={"prefix": "A=b"})}, env=env).returncode == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"executable": "absent"}, "absent does not exist"),
        ({"executable": "actor.json"}, "is not executable"),
        ({"libraries": [LIBRARY]}, f"needs {LIBRARY}"),
    ],
)
def test_a_worker_that_cannot_run_is_exit_3_and_version_says_why(gpuvet, change, cause):
    env = copy_actor(gpuvet.folder / "mine", **change)
    done = run_suite(gpuvet, {"act": entry()}, env=env)
    assert (done.returncode, summary(gpuvet)) == (3, {"act/return_code": 31})
    assert cause in done.stdout
    worker = json.loads(gpuvet("version", "--json", env=env).stdout)["workers"][0]
    assert (worker["available"], cause in worker["reason"]) == (False, True)


def test_a_missing_interpreter_is_not_a_crash(gpuvet):
    env = copy_actor(gpuvet.folder / "mine")
    (gpuvet.folder / "mine/actor.py").write_text("#!/no/such/interpreter\n")
    assert run_suite(gpuvet, {"act": entry()}, env=env).returncode == 3
    assert events(gpuvet)[-1]["ending"] == "not_started"


@pytest.mark.parametrize(
    ("variable", "place"), [("CUDA_HOME", "lib64"), ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib")]
)
def test_a_library_is_found_off_the_loaders_path(gpuvet, variable, place):
    root = gpuvet.folder / "kit [1]"
    (root / place).mkdir(parents=True)
    (root / place / LIBRARY).touch()
    env = copy_actor(gpuvet.folder / "mine", libraries=[LIBRARY, "libc.so.6"]) | {variable: root}
    done = run_suite(gpuvet, {"act": entry("hello tell figure end")}, env=env | {"LD_LIBRARY_PATH": "/first"})
    assert done.returncode == 0, done.stdout
    assert told(gpuvet)["env"]["LD_LIBRARY_PATH"] == f"/first:{root / place}"


def stage_torch(root, release, cuda="13.0"):
    packages = root / "lib/python3.12/site-packages"
    for name in ("torch/lib/libtorch_cuda.so", "nvidia/nccl/lib/libc.so.6.for-torch"):
        (packages / name).parent.mkdir(parents=True)
        (packages / name).touch()
    (packages / "torch/version.py").write_text(f"__version__ = '{release}'\ncuda: Optional[str] = '{cuda}'\n")
    return packages


@pytest.fixture
def bare(build_dir, tmp_path):
    """A gpuvet whose build has recorded no library folder, and whose own torch worker is the scripted one."""
    tree = tmp_path / "tree"
    shutil.copytree(build_dir / "bin", tree / "bin")
    copy_actor(tree / "libexec/gpuvet", worker="torch", libraries=["libtorch_cuda.so", "libc.so.6.for-torch"])
    for name in ("gpuvet-keeper", "gpuvet-survey"):
        shutil.copy(build_dir / "libexec/gpuvet" / name, tree / "libexec/gpuvet")
    (tree / "share").symlink_to(build_dir / "share")
    runner = Gpuvet(tree / "bin/gpuvet", tmp_path)
    runner.env |= {"VIRTUAL_ENV": None, "CONDA_PREFIX": None, "LD_LIBRARY_PATH": None, "GPUVET_TORCH_BUILDER": None}
    return runner


@pytest.mark.parametrize("is_package", [True, False])
def test_a_wheel_finds_its_extras_in_an_environment_that_is_not_active(bare, is_package):
    packages = stage_torch(bare.folder / "env", "2.11.0+cu130")
    tree = (bare.folder / "tree").rename(packages / "gpuvet")
    bare.program = tree / "bin/gpuvet"
    if is_package:
        (tree / "__init__.py").touch()
    bare("benchmark", "run", "act", "--script", *["hello", "tell", "figure", "end"], "--output-dir", "out")
    assert (
        any(str(packages / "torch/lib") in path.read_text() for path in bare.folder.rglob("events.jsonl")) == is_package
    )


def test_the_right_libtorch_goes_before_a_wrong_one_and_its_release_is_recorded(bare):
    wrong = stage_torch(bare.folder / "old", "2.10.0+cu130") / "torch/lib"
    right = stage_torch(bare.folder / "new", "2.11.0+cu130")
    env = {"LD_LIBRARY_PATH": wrong, "CONDA_PREFIX": bare.folder / "new"}
    done = bare(
        "benchmark", "run", "act", "--script", *["hello", "tell", "figure", "end"], "--output-dir", "out", env=env
    )
    assert done.returncode == 0, done.stdout
    assert told(bare)["env"]["LD_LIBRARY_PATH"] == f"{right}/torch/lib:{right}/nvidia/nccl/lib:{wrong}"
    (inventory,) = bare.folder.glob("out/nodes/*/inventory.json")
    assert json.loads(inventory.read_text())["libraries"]["libtorch_cuda.so"] == "2.11.0+cu130"


@pytest.mark.parametrize(("release", "cuda"), [("2.1.0", "13.0"), ("2.110.0", "13.0"), ("2.11.0+cu128", "12.8")])
def test_another_libtorch_is_refused_by_name(bare, release, cuda):
    stage_torch(bare.folder / "env", release, cuda)
    done = bare("benchmark", "run", "act", "--output-dir", "out", env={"VIRTUAL_ENV": bare.folder / "env", "PATH": ""})
    assert (done.returncode, summary(bare)) == (3, {"act/return_code": 31})
    message = events(bare)[-1]["message"]
    assert f"{release} for CUDA {cuda} in {bare.folder}/env" in message
    assert "pip install torch==2.11.0" in message


def test_the_torch_worker_is_built_only_to_be_run_and_never_run_if_that_fails(bare):
    builder = bare.folder / "builder"
    builder.write_text('#!/bin/sh\necho called | tee -a calls; exit "$STATUS"\n')
    builder.chmod(0o755)
    stage_torch(bare.folder / "env", "2.11.0")
    bare.env |= {"GPUVET_TORCH_BUILDER": builder, "VIRTUAL_ENV": bare.folder / "env", "STATUS": 0}
    run = ["benchmark", "run", "act", "--output-dir", "out"]
    for arguments in (["benchmark", "list"], ["check", "--budget", "1s"], [*run, "--dry-run"], [*run, "--sise", "1"]):
        bare(*arguments)
    assert bare(*run, env=WITH_ACTOR).returncode == 0
    assert not (bare.folder / "calls").exists()

    assert json.loads(bare(*run, "--json").stdout)["verdict"] == "pass"
    failed = bare(*run, "--script", "trace=ran", env={"STATUS": 3})
    assert (failed.returncode, (bare.folder / "trace").exists()) == (3, False)
    assert (bare.folder / "calls").read_text() == "called\n" * 2
