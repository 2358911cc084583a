"""The options, the output and the manual of `gpuvet check`."""

import json
import re
from pathlib import Path

import pytest
from conftest import REPOSITORY
from simulation import FAIL, PASS, Simulation, copy_of_build

SCREEN_COLUMNS = 80
SCREEN_LINES = 30


@pytest.fixture
def pair(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("--budget", value) for value in ("soon", "0", "-5s", "nan", "1e99", "")),
        *(("--expect-gpus", value) for value in ("-1", "2.5", "eight", "99999999999")),
    ],
)
def test_a_bad_option_is_refused_before_any_work(gpuvet, option, value):
    done = gpuvet("check", option, value)
    assert done.returncode == 2
    assert option in done.stderr
    assert not list(gpuvet.folder.iterdir())


@pytest.mark.parametrize("text", ['{"models": [', '{"models": [{"floors": "h100"}], "floors": {}}'])
def test_damaged_reference_data_is_refused_before_any_work(build_dir, tmp_path, text):
    gpuvet = copy_of_build(build_dir, tmp_path)
    (tmp_path / "tree/share/gpuvet/data/reference.json").write_text(text)
    done = gpuvet("check", env=Simulation(gpuvet, build_dir).environment())
    assert done.returncode == 2
    assert "reference" in done.stderr
    assert not (tmp_path / "outputs").exists()


def test_json_prints_the_verdict_and_the_run_keeps_what_it_was_judged_by(pair):
    checked = pair.check("--json", "--strict", "--expect-gpus", 2)
    assert checked.outcome == PASS
    assert json.loads(checked.stdout) == checked.verdict
    options = checked.run["options"]
    assert (options["budget"], options["expect_gpus"]) == (300, 2)
    assert options["reference"] == json.loads((REPOSITORY / "data" / "reference.json").read_text())


def test_the_order_of_cuda_visible_devices_does_not_show_in_the_verdict(gpuvet, build_dir):
    simulation = Simulation(gpuvet, build_dir, gpus=3)
    simulation.scale("memory_read", 0.9, gpu=2)
    simulation.fault("kernel-launch", "crash at work")
    first = simulation.check(CUDA_VISIBLE_DEVICES="0,1,2")
    second = simulation.check(CUDA_VISIBLE_DEVICES=",".join(map(simulation.uuid, (2, 0, 1))))
    assert first.outcome == FAIL
    assert first.devices("gpu-stream") != second.devices("gpu-stream")
    assert (first.verdict, first.stdout) == (second.verdict, second.stdout)


def test_the_table_of_eight_gpus_fits_one_screen_and_shows_the_worst(gpuvet, build_dir):
    simulation = Simulation(gpuvet, build_dir, gpus=8)
    simulation.whole = True
    simulation.set(gpu=5, host_to_gpu=27, link_width=8)
    simulation.set(gpu=3, memory_read=3150)
    checked = simulation.check()
    heading, table, *_ = checked.stdout.split("\n\n")
    lines = f"{heading}\n\n{table}".splitlines()
    assert len(lines) <= SCREEN_LINES
    assert max(map(len, lines)) <= SCREEN_COLUMNS
    assert "8 x NVIDIA H100 80GB HBM3" in heading
    rows = checked.rows()
    assert "memory read 3150 GB/s 3147 to 3153 94.0% pass GPU 3" in rows
    assert "host to GPU 27.00 GB/s 26.97 to 27.03 42.8% fail GPU 5" in rows
    assert "kernel launch 9.000 us 8.991 to 9.009 pass GPU 0" in rows
    assert "host memory triad 150.0 GB/s 149.8 to 150.1 verified" in rows
    assert checked.stdout.endswith("Verdict: fail\n")


def test_a_row_does_not_pass_while_a_gpu_crashed_or_gave_wrong_answers_in_its_test(pair):
    pair.fault("tensor-flops:sustained", "crash at work", gpu=1)
    pair.report("gpu-stream", {"event": "mismatch", "message": "read"}, gpu=1)
    pair.fault("gpu-copy-bw", "crash at work")
    rows = pair.check().rows()
    assert "tensor cores, sustained error GPU 1" in rows
    assert "memory read 3200 GB/s 3197 to 3203 95.5% fail GPU 1" in rows
    assert "tensor cores, burst 970.0 TFLOPS 969.0 to 971.0 90.6% pass GPU 0" in rows
    assert "error all GPUs: gpu-copy-bw crashed." in rows


def test_messages_use_the_units_of_the_table_and_the_fields_keep_the_metrics_own(pair):
    pair.whole = True
    pair.set(gpu=1, bf16_burst=600e3, launch=0.08)
    checked = pair.check()
    gemm = checked.the(code="compute-slow")
    assert (gemm["value"], gemm["unit"]) == (600e3, "GFLOPS")
    assert gemm["message"].startswith("BF16 GEMM, burst: 600.0 TFLOPS, 56% of its limit; at least 765.4 TFLOPS passes")
    launch = checked.the(code="launch-slow")
    assert (launch["value"], launch["unit"]) == (0.08, "ms")
    assert launch["message"].startswith("kernel launch: 80.00 us; at most 50.00 us passes")
    assert not re.search("GFLOPS|GIOPS|MB/s| ms", checked.stdout.replace("400.0 GFLOPS", ""))


def test_results_go_to_a_temporary_folder_if_none_can_be_made_here(gpuvet, pair):
    (gpuvet.folder / "outputs").write_text("in the way")
    (gpuvet.folder / "scratch").mkdir()
    done = gpuvet("check", "--budget", "5m", env=pair.environment(TMPDIR=gpuvet.folder / "scratch"))
    assert done.returncode == 0, done.stderr
    (folder,) = (gpuvet.folder / "scratch").iterdir()
    assert f"Results are in {folder}" in done.stderr
    assert json.loads((folder / "verdict.json").read_text())["verdict"] == "pass"
    assert (gpuvet.folder / "outputs").read_text() == "in the way"


def test_a_folder_that_was_asked_for_is_not_replaced_by_another(gpuvet, pair):
    (gpuvet.folder / "file").touch()
    done = gpuvet("check", "--output-dir", "file/out", env=pair.environment(TMPDIR=gpuvet.folder))
    assert done.returncode == 2
    assert "file/out" in done.stderr
    assert not list(gpuvet.folder.glob("gpuvet-check-*"))


def test_every_finding_code_is_in_the_manual():
    """Codes are given in many ways, so any text of their shape counts as one. So do the names of benchmarks."""
    sources = "".join(map(Path.read_text, (REPOSITORY / "src" / "judge").glob("*.[ch]pp")))
    codes = set(re.findall(r'"([a-z]{2,}(?:-[a-z0-9]+)+)"', sources))
    codes |= set(re.findall(r'(?:Status::\w+,\s*|Cause\{\s*(?:\.code = )?)"([a-z]+)"', sources))
    assert {"pcie-narrow", "overheating", "completed"} <= codes
    manual = "".join(map(Path.read_text, (REPOSITORY / "docs").glob("*.md")))
    assert not {code for code in codes if f"`{code}`" not in manual and f"# {code}\n" not in manual}
