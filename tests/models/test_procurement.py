"""The training behind the milabench- benchmarks: recipes, sharding, DLRM's tables, and what is reported."""

import json
import math
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from launching import answers, mpirun, started, with_torchrun_variables
from oracle import BUILD, needs_gpu
from runs import run_benchmark

PROBE = BUILD / "tests/procurement_probe"
REFERENCE = Path(__file__).resolve().parents[3] / "shared/compat/milabench.md"
OPT = {"num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 64, "seq_len": 8}
TINY_OPT = OPT | {"hidden_size": 16}
# Enough for several buckets, and for the weights to outweigh all else.
WIDE_OPT = OPT | {"hidden_size": 640, "num_hidden_layers": 5}
DLRM = {"dense_features": 6, "table_rows": 50, "table_width": 4, "hidden_size": 8}
STARGAN = {"image_size": 16, "hidden_size": 4, "num_hidden_layers": 1, "discriminator_layers": 2}
DLRM_RUN = {"workload": "dlrm", "shape": DLRM, "batch_size": 12, "rate": 2, "rounds": 6}


def train(folder, device, ranks, requests):
    """Gives each rank's answers by the requests' names."""
    command = [PROBE, json.dumps([request | {"device": device} for request in requests.values()]), folder / "answers"]
    if device != "cpu" and ranks > 1:
        with_torchrun_variables(command)
    else:
        with started(mpirun(*[command] * ranks) if ranks > 1 else command) as ending:
            status, output = ending()
        assert status == 0, output
    return [dict(zip(requests, answers(folder, rank), strict=True)) for rank in range(ranks)]


@pytest.fixture(scope="module", params=[("cpu", 3), pytest.param(("cuda:0", 2), marks=needs_gpu)], ids=["cpu", "gpu"])
def joined(request, tmp_path_factory):
    # On a GPU the fourth round is captured, and the later ones are replayed.
    opt = {"workload": "opt-6_7b", "shape": TINY_OPT, "rounds": 8, "rate": 0.01}
    wide = opt | {"shape": WIDE_OPT, "rounds": 3, "rate": 1e-4, "values": False}
    requests = {
        "sharded": opt,
        "replicated": opt | {"sharded": False},
        "half": opt | {"precision": "fp16", "rounds": 30},
        "wide sharded": wide,
        "wide replicated": wide | {"sharded": False},
        "dlrm": DLRM_RUN,
    }
    return train(tmp_path_factory.mktemp("joined"), *request.param, requests)


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda:0", marks=needs_gpu)])
def alone(request, tmp_path_factory):
    requests = {
        "dlrm": DLRM_RUN,
        "stargan": {"workload": "stargan", "shape": STARGAN, "batch_size": 2, "rounds": 1},
        "timm": {"workload": "resnet152", "shape": {}, "batch_size": 512, "rates_at": [0, 7, 8, 40, 1200]},
        "opt": {"workload": "opt-1_3b", "shape": {}, "rates_at": [0, 25, 100, 200]},
    }
    return train(tmp_path_factory.mktemp("alone"), request.param, 1, requests)


def tensors(values):
    return {name: torch.tensor(value) for name, value in values.items()}


def test_sharding_gives_the_weights_of_plain_data_parallel_on_every_rank(joined):
    first = joined[0]
    for rank in joined:
        assert rank["sharded"]["after"] == first["sharded"]["after"]
        assert rank["sharded"]["losses"] == pytest.approx(rank["replicated"]["losses"], rel=1e-4)
        assert rank["wide sharded"]["losses"] == pytest.approx(rank["wide replicated"]["losses"], rel=1e-3)
    assert first["sharded"]["batch"] != joined[1]["sharded"]["batch"]
    before, sharded = tensors(first["sharded"]["before"]), tensors(first["sharded"]["after"])
    for name, replicated in tensors(first["replicated"]["after"]).items():
        # A key's bias has no effect, so Adam turns its gradient's rounding into whole steps.
        if not name.endswith("k_proj.bias"):
            assert (sharded[name] - replicated).norm() < 1e-3 * (replicated - before[name]).norm(), name


def test_a_rank_holds_only_its_share_of_the_gradients_and_the_optimizer(joined):
    run, ranks = joined[0]["wide sharded"], len(joined)
    # The weights, and a share of the master values, the gradients and two moments; besides, buckets under way.
    assert run["peak_bytes"] < 4 * run["parameters"] * (1 + 4 / ranks) + 150 * 2**20
    if ranks > 2:
        assert run["peak_bytes"] < 0.9 * joined[0]["wide replicated"]["peak_bytes"]


def test_sharded_float16_learns_and_all_ranks_leave_out_the_same_steps(joined):
    first = joined[0]["half"]
    assert first["left_out"] < 10
    assert first["losses"][-1] < 0.7 * first["losses"][0]
    for rank in joined:
        assert (rank["half"]["after"], rank["half"]["left_out"]) == (first["after"], first["left_out"])


def check_dlrm(ranks):
    """One process in PyTorch, with each sample and each table's bags from the rank that had them."""
    runs = [rank["dlrm"] for rank in ranks]
    size, count = DLRM_RUN["batch_size"], len(runs)
    weights = {name: t.requires_grad_() for run in runs for name, t in tensors(run["before"]).items()}
    dense, targets = (
        torch.cat([torch.tensor(run["batch"][place]).view(size, -1).chunk(count)[r] for r, run in enumerate(runs)])
        for place in (0, 1)
    )

    def linear(name, x):
        return F.linear(x, weights[f"dense.{name}.weight"].view(-1, x.size(1)), weights[f"dense.{name}.bias"])

    def looked_up(table):
        rows, offsets = (torch.tensor(runs[table % count]["batch"][2 + 3 * table + part]).long() for part in (0, 1))
        return F.embedding_bag(rows, weights[f"tables.{table}.weight"].view(50, 4), offsets, mode="sum")

    optimizer = torch.optim.SGD(weights.values(), lr=DLRM_RUN["rate"])
    for step in range(DLRM_RUN["rounds"]):
        x = linear("bottom.1", linear("bottom.0", dense).relu()).relu()
        vectors = torch.stack([x, *map(looked_up, range(8))], 1)
        pairs = [(vectors[:, i] * vectors[:, j]).sum(1, keepdim=True) for i in range(9) for j in range(i)]
        x = torch.cat([x, *pairs], 1)
        for layer in range(3):
            x = linear(f"top.{layer}", x).relu()
        loss = F.mse_loss(linear("top.3", x).sigmoid(), targets)
        assert sum(run["losses"][step] for run in runs) / count == pytest.approx(loss.item(), rel=1e-4)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    for run in runs:
        for name, after in tensors(run["after"]).items():
            change = weights[name].detach() - torch.tensor(run["before"][name])
            assert (after - weights[name]).norm() < 0.01 * change.norm(), name


def test_dlrm_trains_as_pytorch_does(alone):
    check_dlrm(alone)


def test_dlrm_trains_alike_with_its_tables_spread_over_ranks(joined):
    tables = [name for rank in joined for name in rank["dlrm"]["after"] if name.startswith("tables.")]
    assert sorted(tables) == [f"tables.{table}.weight" for table in range(8)]
    check_dlrm(joined)


def test_dlrm_has_the_stated_size(probe):
    assert probe.count("dlrm") == 514_499_137


def test_stargans_generator_takes_one_step_to_the_critics_five(alone):
    run = alone[0]["stargan"]
    before, after = tensors(run["before"]), tensors(run["after"])
    # Adam moves a value by about its rate in each step, at most.
    steps = {name: ((after[name] - before[name]).abs().max() / 1e-4).item() for name in before if "running" not in name}
    assert max(n for name, n in steps.items() if name.startswith("generator.")) == pytest.approx(1, abs=0.01)
    assert 4.5 < max(n for name, n in steps.items() if not name.startswith("generator.")) < 7


def test_the_learning_rates_follow_the_recipes(alone):
    top, cosine = 0.1 * 512 / 256, (1 + math.cos(math.pi * 5 / 300)) / 2
    assert alone[0]["timm"]["rates"] == pytest.approx([1e-5, 1e-5, 1e-5 + (top - 1e-5) / 5, top * cosine, top / 2])
    assert alone[0]["opt"]["rates"] == pytest.approx([5e-5, 3.75e-5, 0, 0])


def words(shape):
    return [word for name, value in shape.items() for word in (f"--{name}", value)]


def test_a_rate_is_the_batch_over_the_step(tmp_path):
    done = run_benchmark(tmp_path, "milabench-dlrm", "--no_gpu", "--batch_size", 24, "--num_steps", 9, *words(DLRM))
    assert done.status == 0, done.output
    assert done.metrics["rate"] == pytest.approx(24e3 / done.metrics["step_time"])
    assert 0 < done.metrics["loss"] < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--precision", "fp32", "--learning_rate", 1e30], "the loss is not a finite number at step"),
        (["--memory_limit", 0.001, "--vocab_size", 100000], "opt-6_7b at batch 1 on 1 rank does not fit in"),
    ],
)
def test_a_run_that_cannot_train_has_no_rate(tmp_path, arguments, message):
    shape = {name: value for name, value in TINY_OPT.items() if f"--{name}" not in arguments}
    done = run_benchmark(tmp_path, "milabench-opt-6_7b", "--no_gpu", "--num_steps", 5, *words(shape), *arguments)
    assert (done.status, "rate" in done.metrics) == (3, False)
    assert message in " ".join(done.output.split())


@pytest.mark.skipif(not REFERENCE.is_file(), reason="the reference data is not beside the project")
def test_each_benchmark_has_milabenchs_batch_and_precision():
    section = REFERENCE.read_text().split("## 7.")[1].split("### Recipes")[0]
    rows = [[cell.strip() for cell in line.split("|")] for line in section.splitlines() if line.startswith("| ")][1:]
    assert len(rows) == 25
    catalogue = json.loads((BUILD / "libexec/gpuvet/torch.json").read_text())
    defaults = {b["name"]: {p["name"]: p.get("default") for p in b["parameters"]} for b in catalogue["benchmarks"]}
    for _, name, _, _, batch, precision, *_ in rows:
        ours = defaults[f"milabench-{name}"]
        assert (ours["batch_size"], ours["precision"]) == (int(batch.split()[0]), precision), name
