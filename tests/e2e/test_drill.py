"""`gpuvet check --drill`, with simulated workers that find the planted faults, or miss them."""

import json

import pytest
from simulation import Simulation


def figure(metric, value):
    return {"event": "figure", "metric": metric, "value": value, "unit": "count"}


def flip(name, found=1, told=True):
    mismatch = {"event": "mismatch", "message": f"bit 3 in {name}", "detail": {"test": name, "planted": True}}
    return [figure(f"{name}_planted", 1), figure(f"{name}_found", found), *[mismatch] * told]


@pytest.fixture
def pair(gpuvet, build_dir):
    """Whose detectors all work."""
    simulation = Simulation(gpuvet, build_dir)
    simulation.report("gpu-exact", *flip("gemm_fp32"), *flip("sm_fp32"))
    simulation.report("gpu-memtest", *flip("memory"))
    simulation.scale("tensor_burst", 0.85)
    simulation.scale("memory_read", 0.85)
    return simulation


def drill(simulation, *arguments):
    words = ["check", "--drill", "--budget", "5m", "--output-dir", "out", *arguments]
    return simulation.gpuvet(*words, env=simulation.environment())


def not_fired(simulation):
    """The exit code, and the name, GPU and state of each detector that did not fire."""
    done = drill(simulation, "--json")
    uuids = [gpu["uuid"] for gpu in simulation.machine.gpus]
    detectors = [one for one in json.loads(done.stdout)["detectors"] if one["state"] != "fired"]
    return done.returncode, [(one["name"], uuids.index(one["device"]), one["state"]) for one in detectors]


def test_every_kind_of_fault_is_planted_and_shown_firing(pair):
    done = drill(pair)
    assert done.returncode == 0, done.stdout
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[0].startswith("DRILL") and lines[-1].startswith("DRILL: all 10 detectors fired")
    assert [line for line in lines if " fired " in line] == [
        "a flipped bit gpu-exact/gemm_fp32 fired wrong-answer",
        "one wrong SM gpu-exact/sm_fp32 fired wrong-answer",
        "a bad memory word gpu-memtest/memory fired wrong-answer",
        "a slowed kernel tensor-flops/tensor_burst fired compute-slow",
        "a slowed kernel gpu-stream/memory_read fired memory-slow",
    ]
    run = json.loads((pair.gpuvet.folder / "out/run.json").read_text())
    jobs = [job for stages in run["rounds"] for stage in stages for job in stage["jobs"]]
    assert all(job["parameters"].get("plant") or job["parameters"]["slowdown"] == 0.15 for job in jobs)


def test_nothing_that_it_leaves_can_be_taken_for_a_verdict(pair):
    out = pair.gpuvet.folder / "out"
    pair.check()
    saved = {path: path.read_bytes() for path in pair.gpuvet.env["GPUVET_STATE_DIR"].rglob("*") if path.is_file()}
    document = json.loads(drill(pair, "--json").stdout)
    assert document == json.loads((out / "drill.json").read_text())
    assert document["drill"] == "fired" and "verdict" not in document
    assert not (out / "verdict.json").exists()
    metrics = json.loads((out / "results-summary.jsonl").read_text())
    assert all(":drill" in name.split("/")[0] for name in metrics.keys() - {"node"})
    assert saved and saved == {path: path.read_bytes() for path in saved}
    assert pair.gpuvet("run", "--resume", out).returncode == 2
    pair.check()
    assert not (out / "drill.json").exists()


@pytest.mark.parametrize("missed", [flip("sm_fp32", found=0), flip("sm_fp32", told=False)])
def test_a_flip_that_is_missed_or_that_fails_nothing_is_a_silent_detector(pair, missed):
    pair.report("gpu-exact", *flip("gemm_fp32"), *missed, gpu=1)
    assert not_fired(pair) == (1, [("gpu-exact/sm_fp32", 1, "silent")])


def test_a_slowed_kernel_that_passes_is_a_silent_detector(pair):
    pair.scale("memory_read", 1, gpu=0)
    assert not_fired(pair) == (1, [("gpu-stream/memory_read", 0, "silent")])


def test_a_worker_that_crashes_or_plants_nothing_leaves_its_detector_untried(pair):
    pair.fault("gpu-exact", "crash at work", gpu=0)
    pair.report("gpu-memtest", gpu=1)
    assert not_fired(pair) == (3, [("gpu-exact", 0, "untried"), ("gpu-memtest", 1, "untried")])


def test_a_real_fault_is_not_lost_among_the_planted_ones(pair):
    pair.report("gpu-memtest", *flip("memory"), {"event": "mismatch", "message": "bit 9 is stuck"}, gpu=1)
    done = drill(pair)
    assert done.returncode == 1
    assert "NOT PLANTED GPU 1: gpu-memtest:drill got 1 wrong value: bit 9 is stuck" in done.stdout


def test_a_model_with_loose_floors_is_slowed_far_enough_to_reach_them(pair):
    pair.model(name="NVIDIA Z9")
    pair.scale("tensor_burst", 0.15)
    pair.scale("memory_read", 0.15)
    assert not_fired(pair) == (0, [])
    assert '"slowdown": 0.85' in json.dumps(json.loads((pair.gpuvet.folder / "out/run.json").read_text()))


def test_without_a_gpu_it_is_incomplete(gpuvet, build_dir):
    done = drill(Simulation(gpuvet, build_dir, gpus=0))
    assert done.returncode == 3
    assert "there is no GPU" in done.stdout


@pytest.mark.parametrize("option", ["--format=nagios", "--slurm-drain", "--strict", "--expect-gpus=2", "--skip=xid"])
def test_options_that_want_a_verdict_are_refused_before_any_work(pair, option):
    done = drill(pair, option)
    assert done.returncode in (2, 3) and "--drill" in done.stdout + done.stderr
    assert not (pair.gpuvet.folder / "out").exists()
