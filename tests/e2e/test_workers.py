"""Finding workers, their libraries and their GPUs."""

import json
import re
import shutil
from pathlib import Path

import pytest
from acting import ACTOR, entry, events, run_suite, summary, told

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
