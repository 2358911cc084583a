"""The software that a benchmark declares in its catalogue that it needs."""

import json
import re

import pytest
from acting import ACTOR, entry, run_suite
from machines import Machine

PARAMETERS = [{"name": "files", "list": True}, {"name": "more", "list": True}, {"name": "plain", "type": "flag"}]
SORTER = {"kind": "program", "names": ["sh", "my-sorter"]}


def offer(gpuvet, *needs):
    """The environment with a worker whose benchmark `own` has those needs."""
    folder = gpuvet.folder / "workers"
    folder.mkdir(exist_ok=True)
    benchmarks = [{"name": "own", "parameters": PARAMETERS, "needs": needs}]
    catalogue = {"protocol": 1, "worker": "mine", "executable": "/bin/true", "benchmarks": benchmarks}
    (folder / "mine.json").write_text(json.dumps(catalogue))
    return {"GPUVET_WORKER_PATH": f"{folder}:{ACTOR}"}


def why_left_out(gpuvet, env, name="own", **parameters):
    """None if it is planned."""
    benchmarks = {"act": entry(), name: {"enable": True, "optional": True, "parameters": parameters}}
    done = run_suite(gpuvet, benchmarks, "--dry-run", env=env)
    assert done.returncode == 0, done.stderr
    reason = re.search(f"{name} was left out: (.*)\\.", done.stderr)
    assert (f"{name}: 1 job" in done.stdout) != bool(reason)
    return reason and reason[1]


def test_an_optional_entry_of_any_worker_is_left_out_until_its_program_is_there(gpuvet):
    env = offer(gpuvet, SORTER)
    assert why_left_out(gpuvet, env) == "my-sorter is not installed"
    assert why_left_out(gpuvet, env, bin_dir="bin") is None
    (gpuvet.folder / "bin").mkdir()
    (gpuvet.folder / "bin/my-sorter").symlink_to("/bin/true")
    assert why_left_out(gpuvet, env | {"SB_MICRO_PATH": gpuvet.folder}) is None


@pytest.mark.parametrize(
    ("parameters", "is_waived"),
    [
        ({}, False),
        ({"files": ["a.csv", "b.csv"]}, True),
        ({"files": ["a.csv", "b"]}, False),
        ({"more": ["x"]}, True),
        ({"files": ["b"], "more": ["x"]}, False),
    ],
)
def test_a_need_is_waived_when_there_are_values_and_all_match(gpuvet, parameters, is_waived):
    env = offer(gpuvet, SORTER | {"unless": {"files": r".*\.csv", "more": ".*"}})
    assert (why_left_out(gpuvet, env, **parameters) is None) == is_waived


def test_a_flag_can_waive_a_python_package_and_bin_dir_cannot(gpuvet):
    need = {"kind": "python_package", "names": ["my_plots"], "purpose": "drawing", "unless": {"plain": "true"}}
    env = offer(gpuvet, need)
    assert why_left_out(gpuvet, env, bin_dir="bin") == "drawing needs the Python package my_plots"
    assert why_left_out(gpuvet, env, plain=True) is None


def test_version_notes_each_need_that_is_missing_and_skips_an_unknown_kind(gpuvet):
    env = offer(gpuvet, SORTER, {"kind": "licence"}, {"kind": "python_package", "names": ["my_plots", "my_maps"]})
    workers = {one["name"]: one for one in json.loads(gpuvet("version", "--json", env=env).stdout)["workers"]}
    assert workers["mine"]["available"]
    assert workers["mine"]["notes"] == ["own: my-sorter is not installed", "own: it needs the Python package my_plots"]


@pytest.mark.parametrize("own", ["a GPU", ["fio"], {"memory": "2G"}, [{"kind": 1}, {"name": "fio"}], None])
def test_a_field_of_that_name_which_a_worker_has_for_itself_is_skipped(gpuvet, own):
    env = offer(gpuvet)
    file = next(gpuvet.folder.rglob("mine.json"))
    catalogue = json.loads(file.read_text())
    catalogue["benchmarks"][0]["needs"] = own
    file.write_text(json.dumps(catalogue))
    assert why_left_out(gpuvet, env) is None


@pytest.mark.parametrize(
    ("need", "words"),
    [
        ({"kind": "program"}, "'names'"),
        (SORTER | {"names": ["../sorter"]}, "own cannot need '../sorter'"),
        (SORTER | {"unless": {"file": ".*"}}, "in the needs of own: unknown parameter 'file'"),
        (SORTER | {"unless": {"files": "["}}, "not a valid regular expression"),
    ],
)
def test_a_bad_need_is_named_with_its_catalogue(gpuvet, need, words):
    done = gpuvet("benchmark", "list", env=offer(gpuvet, need))
    assert "mine.json" in done.stderr and words in done.stderr


def test_ort_inference_needs_the_cuda_provider_and_the_exporter_only_where_it_uses_them(gpuvet, build_dir):
    if not (build_dir / "libexec/gpuvet/gpuvet-onnx").exists():
        pytest.skip("the build has no onnx worker")
    runtime = gpuvet.folder / "runtime"
    runtime.mkdir()
    (runtime / "libonnxruntime.so.1.30.0").touch()
    env = Machine(gpuvet.folder / "machine", build_dir, 1).environment(PATH="/nowhere", VIRTUAL_ENV="", CONDA_PREFIX="")
    env |= {"LD_LIBRARY_PATH": f"{runtime}:{env['LD_LIBRARY_PATH']}", "GPUVET_WORKER_PATH": ACTOR}

    def why(**parameters):
        return why_left_out(gpuvet, env, "ort-inference", **parameters)

    assert why(onnx_models=["net"]) == "this ONNX Runtime has no CUDA provider"
    assert why(onnx_models=["net"], no_gpu=True) is None
    (runtime / "libonnxruntime_providers_cuda.so").touch()
    assert why(pytorch_models=["net.onnx"]) is None
    for models in ({}, {"pytorch_models": ["vgg11"], "onnx_models": ["net"]}):
        assert why(**models).startswith("exporting its models needs the Python package")
