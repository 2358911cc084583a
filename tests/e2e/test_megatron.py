"""Megatron's benchmarks on a staged GPU. The checkout's script prints a file."""

import json
import shutil

import pytest
from conftest import REPOSITORY
from fleeting import Fleet, FleetFolder
from machines import Machine
from single_benchmark import run_benchmark
from wrapping import write_program

MEMORY = "[Rank 0] (after 1 iterations) memory (MB) | allocated: 2048.00 | max allocated: 3072.00 | reserved: 4096.00\n"
ITERATIONS = "".join(
    f" [2026-01-02 03:04:05] iteration        {number}/       2 | consumed samples:           32 | elapsed time per "
    f"iteration (ms): {ms} | throughput per GPU (TFLOP/s/GPU): {rate} | lm loss: 1.1E+01 | number of skipped "
    "iterations:   0 | number of nan iterations:   0 |\n"
    for number, ms, rate in ((1, 400.0, 50.0), (2, 100.0, 200.0))
)
FIGURES = {"step_time": 250, "throughput": 200, "tflops": 125, "mem_allocated": 2, "max_mem_allocated": 3}
USUAL = {"code_base": "my megatron", "bin_dir": "bin", "mock_data": True, "precision": "bfloat16", "num_steps": 2}
SCRIPT = """
import json, os, sys
config = json.load(open(sys.argv[sys.argv.index("--deepspeed_config") + 1]))
json.dump([os.environ["WORLD_SIZE"], config], open(f"rank{os.environ['RANK']}.json", "w"))
if os.environ["RANK"] == "1":
    print(open("log").read())
"""


@pytest.fixture
def env(gpuvet, build_dir):
    (gpuvet.folder / "my megatron").mkdir()
    for model in ("gpt", "deepseek"):
        (gpuvet.folder / f"my megatron/pretrain_{model}.py").write_text(SCRIPT)
    return Machine(gpuvet.folder / "machine", build_dir, 1).environment()


@pytest.fixture
def run(gpuvet, env):
    def run_with(log=MEMORY + ITERATIONS, name="megatron-gpt", ending="", **parameters):
        (gpuvet.folder / "log").write_text(log)
        write_program(gpuvet.folder / "bin", "torchrun", f'printf "%s\\n" "$@" >arguments; cat log; {ending}')
        words = [f"--{key}={value}" for key, value in (USUAL | parameters).items()]
        return run_benchmark(gpuvet, name, *words, env=env)

    return run_with


def arguments(gpuvet):
    return "|" + (gpuvet.folder / "arguments").read_text().replace("\n", "|")


def test_parameters_become_megatrons_and_its_log_superbenchs_metrics(gpuvet, run):
    outcome = run(num_attn_heads=4, num_warmup=1, sequence_parallel=True, extra="--note 'a b; $c'")
    assert outcome.metrics == {"return_code": 0} | {f"bf16_train_{name}": value for name, value in FIGURES.items()}
    for part in (
        "--nproc_per_node=gpu|--nnodes=1|--node_rank=0",
        f"{gpuvet.folder}/my megatron/pretrain_gpt.py",
        "--lr-warmup-samples|32|--train-samples|64",
        "--num-attention-heads|4",
        "--sequence-parallel",
        "--tokenizer-type|NullTokenizer",
        "--note|a b; $c|--bf16",
    ):
        assert f"|{part}|" in arguments(gpuvet)
    assert "swiglu" not in arguments(gpuvet)


def test_a_preset_gives_way_to_a_parameter(gpuvet, run):
    assert run(name="megatron-deepseek-v2-lite", num_layers=2).exit_code == 0
    for part in ("pretrain_deepseek.py|", "|--num-layers|2|", "|--num-experts|64|", "|--swiglu|"):
        assert part in arguments(gpuvet)


def test_data_is_taken_from_data_home_and_never_fetched(gpuvet, run):
    real = {"mock_data": False, "data_home": ".", "dataset_url": "http://127.0.0.1:1/data.json"}
    for name in ("gpt2-vocab.json", "gpt2-merges.txt", "dataset_text_document.bin", "dataset_text_document.idx"):
        outcome = run(**real)
        assert outcome.metrics == {"return_code": 15}
        assert f"{name} is missing, and nothing is downloaded" in outcome.messages("problem")
        (gpuvet.folder / name).touch()
    assert run(**real).exit_code == 0 and "|--data-path|./dataset_text_document|" in arguments(gpuvet)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("iteration (ms)", "iteration (s)", 33),
        ("TFLOP/s/GPU", "PFLOP/s/GPU", 33),
        ("memory (MB)", "memory (GB)", 33),
        ("elapsed time", "time", 33),
        ("lm loss: 1.1E+01", "lm loss: NAN", 3),
        ("nan iterations:   0", "nan iterations:   1", 3),
    ],
)
def test_a_changed_log_or_a_lost_loss_gives_no_figure(run, old, new, code):
    assert run((MEMORY + ITERATIONS).replace(old, new)).metrics == {"return_code": code}


def test_the_cause_of_a_failure_is_named(run):
    errors = "ModuleNotFoundError: No module named apex\\nerrors.ChildFailedError: \\n=====\\nrank: 0\\n"
    outcome = run(ending=f"printf '{errors}' >&2; exit 1")
    assert outcome.metrics == {"return_code": 32} and "No module named apex" in outcome.messages("problem")
    assert "there is no" in run(code_base="elsewhere").messages("problem")


@pytest.mark.needs_shared
def test_recorded_output_is_read(run, shared_dir):
    log = (shared_dir / "compat/superbench/logs/megatron_deepspeed.log").read_text()
    figures = {"step_time": 75239.24, "throughput": 27.221, "tflops": 149.136}
    figures |= {"mem_allocated": 17.5356, "max_mem_allocated": 66.9744}
    expected = {"return_code": 0} | {f"bf16_train_{name}": value for name, value in figures.items()}
    assert run(log, batch_size=2048, num_steps=5).metrics == pytest.approx(expected, rel=1e-4)


def test_the_real_torchrun_starts_ranks_that_can_read_deepspeeds_config(gpuvet, run):
    torchrun = shutil.which("torchrun", path=REPOSITORY / ".deps/torch/bin")
    if not torchrun:
        pytest.skip("there is no torchrun: run scripts/setup --tests")
    outcome = run(bin_dir=torchrun.removesuffix("torchrun"), num_gpus=2, deepspeed=True, zero_stage=2)
    assert outcome.metrics.get("bf16_train_step_time") == 250, outcome.output
    for rank in (0, 1):
        world, config = json.loads((gpuvet.folder / f"rank{rank}.json").read_text())
        assert (world, config["zero_optimization"], config["bf16"]) == ("2", {"stage": 2}, {"enabled": True})


def test_the_first_node_reports_what_the_last_has_logged(gpuvet, env):
    fleet = Fleet(gpuvet, 2)
    for name, log in zip(fleet.names, (MEMORY, ITERATIONS), strict=True):
        fleet.set_environment(name, {key: value for key, value in env.items() if key != "PATH"})
        (gpuvet.folder / f"{name}.log").write_text(log)
    script = f'cd "{gpuvet.folder}"; echo "$2 $3 $4 $5" >$GPUVET_NODE_NAME.arguments; cat $GPUVET_NODE_NAME.log'
    write_program(gpuvet.folder / "bin", "torchrun", script)
    parameters = USUAL | {"code_base": str(gpuvet.folder / "my megatron"), "bin_dir": str(gpuvet.folder / "bin")}
    entry = {"enable": True, "modes": [{"name": "torch.distributed", "proc_num": 1}], "parameters": parameters}
    done = fleet.run({"megatron-gpt": entry})
    assert done.returncode == 0, done.stdout + done.stderr
    first, second = ((gpuvet.folder / f"{name}.arguments").read_text() for name in fleet.names)
    assert first.startswith("--nnodes=2 --node_rank=0") and second == first.replace("rank=0", "rank=1")
    metrics = FleetFolder(gpuvet.folder / "out").json("nodes/n1/results-summary.json")
    assert {name: metrics[f"megatron-gpt/bf16_train_{name}"] for name in FIGURES} == FIGURES
