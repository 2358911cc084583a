"""What `gpuvet check` makes of gpu-exact and gpu-memtest."""

import json

import pytest
from simulation import FAIL, INCOMPLETE, PASS, WARN, Simulation

WORK = "--tests sm_fp32 --seed 5 --rounds 1"


def answer(digest, name=WORK):
    return {"event": "answer", "name": name, "digest": digest}


def answering(gpuvet, build_dir, *digests):
    simulation = Simulation(gpuvet, build_dir, len(digests))
    for gpu, digest in enumerate(digests):
        simulation.report("gpu-exact", answer(digest), answer(digest * 2, "a later one"), gpu=gpu)
    return simulation


@pytest.fixture
def pair(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir)


def test_a_pass_says_what_was_covered(pair):
    pair.report("gpu-exact", {"event": "note", "message": "38 tests ran 30 times each, on 132 of the 132 SMs"})
    pair.set(memory_coverage=96.5)
    checked = pair.check()
    assert checked.outcome == PASS
    exact = checked.the(check="gpu-exact/sm_coverage", device=pair.uuid(1))
    assert exact["code"] == "verified"
    assert "no wrong value in what it covered: 38 tests ran 30 times each, on 132 of the 132 SMs" in exact["message"]
    assert any(row.startswith("memory test, covered 96.50 %") and "verified" in row for row in checked.rows())


def test_a_wrong_sm_is_located_and_can_be_replayed(pair):
    detail = {"sm": 17, "unit": "tensor cores", "seed": 5, "replay": WORK}
    pair.report("gpu-exact", {"event": "mismatch", "message": "SM 17 differs", "detail": detail}, gpu=1)
    checked = pair.check()
    assert checked.outcome == FAIL
    wrong = checked.the(status="fail")
    assert (wrong["device"], wrong["detail"]) == (pair.uuid(1), detail)
    assert wrong["action"].endswith(f"CUDA_VISIBLE_DEVICES={pair.uuid(1)} gpuvet benchmark run gpu-exact {WORK}")
    assert not checked.findings(code="verified", device=pair.uuid(1))


def test_a_search_that_reports_no_coverage_is_no_pass(pair):
    pair.set(sm_coverage=0, gpu=0)
    checked = pair.check()
    assert checked.outcome == INCOMPLETE
    assert checked.the(code="not-measured")["device"] == pair.uuid(0)


def test_gpus_that_agree_pass(gpuvet, build_dir):
    assert answering(gpuvet, build_dir, "a", "a", "a").check().outcome == PASS


@pytest.mark.parametrize("odd", [0, 2])
def test_a_gpu_whose_sms_all_make_the_same_error_is_outvoted(gpuvet, build_dir, odd):
    simulation = answering(gpuvet, build_dir, *("a" if gpu == odd else "b" for gpu in range(3)))
    checked = simulation.check()
    assert checked.outcome == FAIL
    wrong = checked.the(status="fail")
    assert (wrong["code"], wrong["device"], wrong["detail"]["work"]) == ("gpus-disagree", simulation.uuid(odd), WORK)
    assert not checked.findings(code="verified", device=simulation.uuid(odd))
    summary = json.loads((checked.folder / "results-summary.jsonl").read_text())
    assert [summary[f"gpu-exact/return_code:{gpu}"] for gpu in range(3)] == [3 * (gpu == odd) for gpu in range(3)]
    files = sorted(checked.folder.glob("nodes/*/benchmarks/gpu-exact/rank*/results.json"))
    assert [json.loads(file.read_text())[0]["return_code"] for file in files] == [3 * (gpu == odd) for gpu in range(3)]


def test_of_two_that_disagree_neither_passes_and_each_names_the_other(gpuvet, build_dir):
    simulation = answering(gpuvet, build_dir, "a", "b")
    checked = simulation.check()
    assert checked.outcome == FAIL
    for gpu in (0, 1):
        finding = checked.the(code="gpus-disagree", device=simulation.uuid(gpu))
        assert finding["peer"] == simulation.uuid(1 - gpu)
        assert "no majority" in finding["cause"]


def test_a_gpu_that_is_known_to_be_wrong_takes_no_sound_one_with_it(pair):
    pair.report("gpu-exact", answer("a"), gpu=0)
    pair.report("gpu-exact", answer("b"), {"event": "mismatch", "message": "most SMs differ"}, gpu=1)
    assert pair.check().the(status="fail")["device"] == pair.uuid(1)


def test_models_may_differ_in_their_answers(gpuvet, build_dir):
    simulation = answering(gpuvet, build_dir, "a", "b")
    simulation.machine.gpus[1]["name"] = "NVIDIA H100 NVL"
    assert not simulation.check().findings(code="gpus-disagree")


def test_the_memory_of_a_gpu_in_use_is_left_alone(pair):
    pair.set(memory_coverage=97)
    pair.set(gpu=1, other_processes=[{"pid": 4242, "name": "train.py"}])
    checked = pair.check()
    assert checked.outcome == WARN
    assert checked.devices("gpu-memtest") == [pair.uuid(0)]
    assert "train.py" in checked.the(check="gpu-memtest", status="unchecked", device=pair.uuid(1))["cause"]


def test_so_is_that_of_a_gpu_whose_users_hide_behind_mps(pair):
    pair.set(memory_coverage=97)
    pair.machine.add_process(1, 4243, "/usr/bin/nvidia-cuda-mps-server", 60 << 30)
    assert pair.check().devices("gpu-memtest") == [pair.uuid(0)]
