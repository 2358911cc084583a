"""A model benchmark as its users see it: metrics, memory, failures and fingerprints."""

import json
import re

import pytest
import torch
import transformers
from oracle import distance, needs_gpu, save
from runs import run_model

SHAPE = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 128}
SHAPE |= {"vocab_size": 128}
BRIEF = {"num_warmup": 1, "num_steps": 6, "batch_size": 4, "precision": "float32"}
ON = [pytest.param({"no_gpu": "true"}, id="cpu"), pytest.param({}, id="gpu", marks=needs_gpu)]


@pytest.fixture
def run(tmp_path_factory):
    def run(model="bert-base", **parameters):
        shape = {**SHAPE, "seq_len": 32} if model in ("bert-base", "mixtral-8x7b") else {}
        given = {name: value for name, value in (shape | BRIEF | parameters).items() if value is not None}
        words = [[f"--{name}", *(value if isinstance(value, list) else [value])] for name, value in given.items()]
        return run_model(tmp_path_factory.mktemp("run"), model, *(word for group in words for word in group))

    return run


def passed(done):
    assert done.status == 0, done.output + done.logs
    return done.metrics


@pytest.mark.parametrize("on", ON)
def test_superbench_names_are_eager_and_the_graph_has_its_own(run, on):
    both = {"precision": ["float32", "float16"], "model_action": ["train", "inference"], **on}
    eager, graph = passed(run(**both)), passed(run(engine="graph", num_steps=1, **both))
    for case in ("fp32_train", "fp16_train", "fp32_inference", "fp16_inference"):
        assert eager[f"{case}_throughput"] >= 4e3 / eager[f"{case}_step_time"] * 0.999
        assert eager[f"{case}_step_time_50"] <= eager[f"{case}_step_time_90"] <= eager[f"{case}_step_time_99.9"]
        assert f"{case}_step_time" not in graph
        # The mean of the steps' rates is that of the mean step only when there is one step.
        of_graph = case.replace("_", "_graph_")
        assert graph[f"{of_graph}_throughput"] == pytest.approx(4e3 / graph[f"{of_graph}_step_time"])
    assert eager["fp16_inference_throughput_50"] <= eager["fp16_inference_throughput_99"]
    flops = {
        action: eager[f"fp32_{action}_tflops"] * eager[f"fp32_{action}_step_time"] for action in both["model_action"]
    }
    assert flops["train"] == pytest.approx(3 * flops["inference"])
    assert eager["fp32_train_peak_memory"] > eager["fp32_inference_peak_memory"] > 0


@pytest.mark.parametrize("on", ON)
def test_the_parts_of_a_step_add_up_to_no_more_than_it(run, on):
    metrics = passed(run(engine="graph", split_times="true", **on))
    parts = [metrics[f"fp32_graph_train_{part}_time"] for part in ("data", "forward", "backward", "optimizer")]
    assert min(parts) > 0
    assert 0.3 < sum(parts) / metrics["fp32_graph_train_step_time"] <= 1


def test_step_counts_are_obeyed(run):
    done = run(no_gpu="true", num_warmup=3, num_steps=7, log_n_steps=1)
    assert re.findall(r"fp32_train: step (\d+), loss 4\.", done.logs) == [str(step) for step in range(1, 11)]


def test_a_model_that_cannot_be_captured_runs_under_the_eager_names_and_says_so(run):
    done = run("mixtral-8x7b", engine="graph", num_key_value_heads=1, no_gpu="true")
    assert passed(done)["fp32_train_step_time"] > 0
    assert "runs eagerly" in done.output


def test_a_precision_that_a_model_lacks_is_left_out_and_none_left_is_code_10(run):
    cnn = {"model": "resnet18", "model_type": "resnet18", "image_size": 32, "num_steps": 2, "no_gpu": "true"}
    some = run(precision=["fp8_hybrid", "float32"], **cnn)
    assert "fp32_train_step_time" in passed(some)
    assert "fp8_hybrid is left out" in some.output
    none = run(precision="fp8_hybrid", **cnn)
    assert (none.status, none.metrics["return_code"]) == (3, 10)


@pytest.mark.parametrize("on", ON)
def test_a_deep_cnn_with_random_weights_stays_within_float16_in_inference(run, on):
    options = {"image_size": 32, "precision": "float16", "model_action": "inference", "num_steps": 1, **on}
    assert passed(run("resnet101", **options))["fp16_inference_step_time"] > 0


@pytest.mark.parametrize("on", ON)
def test_a_nan_loss_fails_its_case_and_leaves_no_figure(run, on):
    done = run(learning_rate=1e30, model_action=["train", "inference"], **on)
    assert (done.status, done.metrics["return_code"]) == (3, 3)
    assert "the loss is not a finite number at step" in done.output
    assert [name for name in done.metrics if "train" in name] == []
    assert done.metrics["fp32_inference_step_time"] > 0


@pytest.mark.parametrize("engine", ["eager", "graph"])
@pytest.mark.parametrize("on", ON)
def test_out_of_memory_names_the_size_that_auto_finds(run, on, engine):
    limit = 0.03 if on else 1
    tight = {"memory_limit": limit, "engine": engine, "num_steps": 2, **on}
    case = "fp32_graph_train" if engine == "graph" else "fp32_train"
    failed = run(batch_size=60000, **tight)
    assert failed.status == 3
    assert f"{case}_step_time" not in failed.metrics
    assert '"kind":"batch_too_large"' in failed.events
    named = int(re.search(r"batch_size of 60000 does not fit.*; (\d+) would fit", " ".join(failed.output.split()))[1])
    assert passed(run(batch_size=named, **tight))[f"{case}_step_time"] > 0
    found = passed(run(batch_size="auto", **tight))
    assert found[f"{case}_batch_size"] == pytest.approx(named, rel=0.15)
    assert 0.6 < found[f"{case}_peak_memory"] / 1024 / limit <= 1.01


class Spacious(torch.nn.Module):
    def forward(self, x):
        return x.view(4, 1000).repeat(20000, 1)[:4]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_running_out_of_memory_is_told_even_if_the_model_refuses_a_smaller_batch(run, tmp_path):
    torch.jit.script(Spacious()).save(tmp_path / "spacious.pt")
    done = run("custom", model_file=tmp_path / "spacious.pt", input_shape=1000, memory_limit=0.1, no_gpu="true")
    assert (done.status, done.metrics["return_code"]) == (3, 4)
    assert re.search("batch_size of 4 does not fit.*; a smaller one is refused", " ".join(done.output.split()))


def test_model_type_cannot_name_another_model(run):
    done = run("resnet18", model_type="vgg11", no_gpu="true")
    assert (done.status, done.metrics["return_code"]) == (3, 1)
    assert "model_type is 'vgg11', and this model is resnet18" in done.output


def test_a_model_that_never_fits_says_so(run):
    done = run(hidden_size=4096, memory_limit=0.01, no_gpu="true")
    assert done.status == 3
    assert "not even a batch_size of 1 fits" in " ".join(done.output.split())


@pytest.mark.parametrize("engine", ["eager", "graph"])
@pytest.mark.parametrize("on", ON)
def test_fingerprints_repeat_and_follow_the_seed(run, on, engine):
    def fingerprint(**options):
        metrics = passed(run(enable_determinism="true", check_frequency=3, engine=engine, **on, **options))
        return {name: value for name, value in metrics.items() if name.startswith("deterministic_")}

    first = fingerprint()
    assert fingerprint() == first
    assert (first["deterministic_step"], first["deterministic_check_count"]) == (4.5, 2)
    assert (first["deterministic_config_batch_size"], first["deterministic_config_deterministic_seed"]) == (4, 42)
    other = fingerprint(deterministic_seed=1)
    assert other["deterministic_loss"] != first["deterministic_loss"]
    assert other["deterministic_act_mean"] != first["deterministic_act_mean"]


@needs_gpu
@pytest.mark.parametrize(
    ("model", "engine"),
    [("resnet50", "eager"), ("resnet50", "graph"), ("gpt2-small", "graph"), ("googlenet", "graph"), ("lstm", "eager")],
)
def test_fingerprints_of_whole_models_repeat_on_the_gpu(run, model, engine):
    options = {"enable_determinism": "true", "engine": engine, "precision": "bfloat16", "learning_rate": 1e-3}
    first, second = (passed(run(model, **options)) for _ in range(2))
    assert first["deterministic_loss"] == second["deterministic_loss"]


@pytest.fixture
def checkpoint(tmp_path):
    folder = tmp_path / "my weights"
    transformers.BertModel(transformers.BertConfig(**SHAPE)).save_pretrained(folder)
    return folder


def test_a_checkpoint_sets_the_shape_and_a_missing_head_is_told(run, checkpoint):
    done = run(weights=checkpoint, no_gpu="true", **dict.fromkeys(SHAPE))
    assert passed(done)["fp32_train_peak_memory"] < 10
    assert "no head of this size" in done.output
    assert "as in the checkpoint" not in done.output


def test_a_shape_that_the_checkpoint_overrules_is_told(run, checkpoint):
    done = run(weights=checkpoint, no_gpu="true", num_attention_heads=4)
    assert passed(done)["fp32_train_step_time"] > 0
    assert re.findall(r"\w+ is \d+ as in the checkpoint, and not \d+", done.output) == [
        "num_attention_heads is 2 as in the checkpoint, and not 4"
    ]


def cut_short(folder):
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])


def with_layers(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}), encoding="utf-16")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (cut_short, "cut short"),
        (with_layers, "it lacks 'bert.encoder.layer.1."),
        (lambda folder: (folder / "model.safetensors").write_text("version https://git-lfs"), "Git LFS pointer"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "no .safetensors file"),
        (lambda folder: (folder / "config.json").write_text("{"), "not a JSON object"),
        (
            lambda folder: save({"embeddings.word_embeddings.weight": torch.ones(3, 5)}, folder / "model.safetensors"),
            "is 3 x 5, and this model's is 128 x 64",
        ),
    ],
)
def test_a_bad_checkpoint_is_named_with_its_cause(run, checkpoint, spoil, cause):
    spoil(checkpoint)
    done = run(weights=checkpoint, no_gpu="true")
    assert (done.status, done.metrics["return_code"]) == (3, 1)
    assert cause in " ".join(done.output.split())


@pytest.mark.parametrize(("model", "size"), [("alexnet", 160), ("googlenet", 112)])
def test_pooling_that_repeats_gives_the_usual_values(probe, model, size):
    images, labels = torch.randn(2, 3, size, size), torch.tensor([1, 2])
    usual, repeating = (probe.run(model, None, images, labels, training=True, deterministic=d) for d in (False, True))
    assert float(repeating["loss"]) == pytest.approx(float(usual["loss"]), rel=1e-5)
    assert distance(repeating["logits"], usual["logits"]) < 1e-5


class Choosy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1000)

    def forward(self, x):
        return self.layer(x if bool(x.sum() > 0) else -x)


@needs_gpu
def test_a_users_model_that_branches_on_its_data_runs_eagerly(run, tmp_path):
    torch.jit.script(Choosy()).save(tmp_path / "choosy.pt")
    done = run("custom", model_file=tmp_path / "choosy.pt", input_shape=8, engine="graph")
    assert passed(done)["fp32_train_step_time"] > 0
    assert "reads values back from the GPU" in " ".join(done.output.split())
