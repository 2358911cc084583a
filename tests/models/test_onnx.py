"""ort-inference on the real ONNX Runtime's CPU provider, and the exports that it shares with tensorrt-inference."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from machines import Machine
from oracle import GPUVET
from single_benchmark import read_outcome

REPOSITORY = Path(__file__).parents[2]
LIBRARY_FOLDER = Path(onnxruntime.__file__).parent / "capi"
PERCENTILES = ("_50", "_90", "_95", "_99", "_99.9")
FEW_STEPS = ("--num_warmup", 1, "--num_steps", 5)
NO_PYTHON = {"VIRTUAL_ENV": "", "PATH": ""}


def gpuvet(folder, *arguments, **variables):
    env = os.environ | {"GPUVET_STATE_DIR": folder / "state", "VIRTUAL_ENV": sys.prefix, "CONDA_PREFIX": ""}
    env = {name: str(value) for name, value in (env | variables).items() if value is not None}
    command = [GPUVET, *map(str, arguments), "--output-dir", "run"]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=300, check=False)


def infer(folder, *arguments, **variables):
    done = gpuvet(folder, "benchmark", "run", "ort-inference", *FEW_STEPS, *arguments, **variables)
    return read_outcome(folder / "run", "ort-inference", done.returncode, done.stdout + done.stderr)


def write_model(path, signature, body):
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    onnx.save(onnx.parser.parse_model(f"{header} net {signature} {{ {body} }}"), path)
    return path


@pytest.fixture
def product(tmp_path):
    return write_model(tmp_path / "my net.onnx", "(float[N, 8, 8] x) => (float[N, 8, 8] y)", "y = MatMul(x, x)")


def test_a_file_is_timed_under_a_name_that_says_cpu_and_the_release_is_recorded(tmp_path, product):
    outcome = infer(tmp_path, "--no_gpu", "--onnx_models", product)
    assert outcome.exit_code == 0, outcome.output
    name = "cpu_file_my_net_time"
    assert set(outcome.metrics) == {"return_code", name, *(name + end for end in PERCENTILES)}
    samples = sorted(outcome.figure(name)["samples"])
    assert len(samples) == 5
    assert [outcome.metrics[name + end] for end in ("", "_50", "_99")] == pytest.approx(
        [np.mean(samples), samples[2], samples[4]]
    )
    assert "file_my_net ran on the CPU provider" in outcome.messages("note")
    (inventory,) = tmp_path.glob("run/nodes/*/inventory.json")
    assert json.loads(inventory.read_text())["libraries"]["libonnxruntime.so.1"] == onnxruntime.__version__


def test_open_sizes_come_from_the_parameters_and_every_kind_of_input_is_filled(tmp_path):
    # Each Reshape fails unless its input has the size that was asked for.
    model = write_model(
        tmp_path / "open.onnx",
        "(int64[N, S] ids, float16[N, H, W] pixels, bool[N] mask, double scale) => (int64[15] a, float16[14] b, "
        "bool[3] c, double d)",
        "fifteen = Constant<value = int64[1] {15}>() a = Reshape(ids, fifteen) "
        "fourteen = Constant<value = int64[1] {14}>() b = Reshape(pixels, fourteen) "
        "three = Constant<value = int64[1] {3}>() c = Reshape(mask, three) d = Neg(scale)",
    )
    arguments = ("--no_gpu", "--onnx_models", model, "--batch_size", 3, "--seq_length", 5)
    assert "'pixels' leaves the size of axis 1 open" in infer(tmp_path, *arguments).messages("problem")
    outcome = infer(tmp_path, *arguments, "--input_shapes", "pixels:1x2x7")
    assert outcome.exit_code == 0, outcome.output


def test_a_broken_file_or_an_output_that_cannot_be_repeated_costs_only_its_own_model(tmp_path, product):
    (tmp_path / "broken.onnx").write_bytes(product.read_bytes()[:40])
    noise = write_model(tmp_path / "noise.onnx", "(float[64] x) => (float[64] y)", "y = RandomNormalLike(x)")
    outcome = infer(tmp_path, "--no_gpu", "--onnx_models", "broken.onnx", noise, product)
    assert outcome.exit_code == 3, outcome.output
    broken, random = outcome.messages("problem").splitlines()
    assert broken.startswith("file_broken: ONNX Runtime could not load the model")
    assert random.startswith("file_noise: the output 'y' differs by")
    assert "cpu_file_my_net_time" in outcome.metrics

    unchecked = infer(tmp_path, "--no_gpu", "--pytorch_models", noise, "--skip_check")
    assert unchecked.exit_code == 0
    assert "was not checked" in unchecked.messages("note")


def test_a_gpu_machine_never_falls_back_to_its_cpu(tmp_path, product):
    machine = Machine(tmp_path / "machine", GPUVET.parents[1], gpus=1)
    outcome = infer(tmp_path, "--onnx_models", product, **machine.environment(VIRTUAL_ENV=sys.prefix))
    assert (outcome.exit_code, outcome.metrics["return_code"]) == (3, 31), outcome.output
    assert not any(name.endswith("_time") for name in outcome.metrics)
    assert "has no CUDA provider; install onnxruntime-gpu" in outcome.messages("problem")

    entry = {"enable": True, "modes": [{"name": "local"}]}
    entries = {"ort-inference": entry | {"optional": True}, "command": entry | {"parameters": {"command": "exit 0"}}}
    (tmp_path / "suite.yaml").write_text(json.dumps({"superbench": {"benchmarks": entries}}))
    left_out = gpuvet(tmp_path, "run", "-c", "suite.yaml", **machine.environment(VIRTUAL_ENV=sys.prefix))
    assert left_out.returncode == 0, left_out.stdout
    assert "this ONNX Runtime has no CUDA provider" in left_out.stdout + left_out.stderr
    on_cpu = ("--dry-run", "-C", "superbench.benchmarks.ort-inference.parameters.no_gpu=true")
    planned = gpuvet(tmp_path, "run", "-c", "suite.yaml", *on_cpu, **machine.environment(VIRTUAL_ENV=sys.prefix))
    assert "ort-inference: 1 job" in planned.stdout


def test_what_is_missing_is_named(tmp_path):
    assert "pip install onnxruntime-gpu" in infer(tmp_path, "--no_gpu", **NO_PYTHON).output
    assert "there is no file nowhere.onnx" in infer(tmp_path, "--no_gpu", "--onnx_models", "nowhere.onnx").output
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    variables = {"VIRTUAL_ENV": tmp_path / "bare", "LD_LIBRARY_PATH": LIBRARY_FOLDER}
    outcome = infer(tmp_path, "--no_gpu", "--pytorch_models", "resnet50", **variables)
    assert outcome.metrics == {"return_code": 18}
    assert "bare/bin/python3 lacks onnx" in outcome.messages("problem")
    assert [path.suffix for path in (tmp_path / "state/onnx").iterdir()] == [".lock"]


def test_ranks_share_one_export_which_then_serves_without_python(tmp_path):
    parameters = {"pytorch_models": ["squeezenet1_1"], "batch_size": 1, "no_gpu": True, "num_steps": 3, "num_warmup": 0}
    entry = {"enable": True, "modes": [{"name": "local", "proc_num": 2, "parallel": True}], "parameters": parameters}
    (tmp_path / "suite.yaml").write_text(json.dumps({"superbench": {"benchmarks": {"ort-inference": entry}}}))
    done = gpuvet(tmp_path, "run", "-c", "suite.yaml")
    assert done.returncode == 0, done.stdout + done.stderr
    summary = json.loads((tmp_path / "run/results-summary.jsonl").read_text())
    assert all(summary[f"ort-inference/cpu_fp16_squeezenet1_1_time:{rank}"] > 0 for rank in (0, 1))
    assert sum("export_onnx.py" in log.read_text() for log in tmp_path.glob("run/nodes/**/rank*/*.log")) == 1

    arguments = ("--no_gpu", "--pytorch_models", "squeezenet1_1", "--batch_size")
    variables = NO_PYTHON | {"LD_LIBRARY_PATH": LIBRARY_FOLDER}
    assert infer(tmp_path, *arguments, 1, **variables).exit_code == 0
    assert "needs python3" in infer(tmp_path, *arguments, 2, **variables).messages("problem")

    # One of our own exports that answers differently each time is the hardware's fault.
    (cached,) = tmp_path.glob("state/onnx/*/model.onnx")
    write_model(cached, "(float[64] input) => (float[64] output)", "output = RandomNormalLike(input)")
    wrong = infer(tmp_path, *arguments, 1)
    assert wrong.exit_code == 1
    assert "the output 'output' differs" in wrong.messages("mismatch")


@pytest.fixture(scope="module")
def helper():
    found = runpy.run_path(str(REPOSITORY / "python/export_onnx.py"))
    found["BERTS"]["bert-tiny"] = found["GPTS"]["gpt2-tiny"] = (16, 2, 2)
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "precision", "allowed"),
    [("resnet18", "float32", 1e-4), ("bert-tiny", "int8", 0.05), ("gpt2-tiny", "float16", 0.01)],
)
def test_an_export_answers_as_pytorch_does_at_the_batch_size_asked_for(helper, tmp_path, name, precision, allowed):
    helper["export"](name, tmp_path / "model.onnx", precision, 3, 7)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    torch.manual_seed(0)
    with torch.no_grad():
        if "tiny" in name:
            network, sample = helper["sequence_model"](name, 7)[0], torch.randint(0, 128, (3, 7))
            # With the mask that transformers makes itself.
            outputs = network["body"](sample)
            expected = network["head"](outputs.pooler_output if "bert" in name else outputs.last_hidden_state)
        else:
            network, sample = helper["image_model"](name)[0], torch.randn(3, 3, 224, 224)
            expected = network(sample)
    assert session.get_inputs()[0].shape == list(sample.shape)
    (output,) = session.run(["output"], {"input": sample.numpy()})
    assert np.linalg.norm(output - expected.numpy()) < allowed * np.linalg.norm(expected.numpy())


def test_an_unknown_name_gets_the_nearest(helper, tmp_path):
    with pytest.raises(SystemExit, match="did you mean 'densenet169'"):
        helper["export"]("densenet196x", tmp_path / "model.onnx", "float32", 1, 1)
