"""The searches for wrong answers find what is planted, and nothing in a sound GPU."""

import json

import pytest

from .figures import assert_clean, assert_measured

FORMATS = {"fp64": 0, "fp32": 0, "fp16": 75, "int8": 75, "tf32": 80, "bf16": 80, "fp8e4m3": 89, "fp8e5m2": 89}


def events_of(outcome, kind):
    return [event for event in outcome.events if event["event"] == kind]


def test_a_sound_gpu_gives_no_wrong_answer_in_any_format_on_any_sm(run, gpu):
    outcome = run("gpu-exact --rounds 3")
    assert_clean(outcome)
    assert (outcome.metrics["wrong_values"], outcome.metrics["sm_coverage"], outcome.metrics["rounds"]) == (0, 100, 3)
    assert f"on {gpu.sm_count} of the {gpu.sm_count} SMs" in outcome.messages("note")
    tested = {name.split("_")[1] for name in outcome.metrics if name.startswith("gemm_")}
    assert tested == {name for name, since in FORMATS.items() if gpu.capability >= since}


def test_every_test_finds_its_flipped_bits_and_fails_the_gpu(run):
    outcome = run("gpu-exact --plant --rounds 4")
    assert outcome.exit_code == 1
    tests = [name.removesuffix("_planted") for name in outcome.metrics if name.endswith("_planted")]
    assert {test: outcome.metrics[f"{test}_found"] for test in tests} == dict.fromkeys(tests, 4)
    assert outcome.metrics["wrong_values"] == 4 * len(tests)
    details = [event["detail"] for event in events_of(outcome, "mismatch")]
    assert tests and {detail["test"] for detail in details} == set(tests)
    assert all(detail["planted"] and detail["unit"] and detail["sm"] >= 0 for detail in details)


def test_a_seed_replays_the_work_and_a_fresh_run_has_other_work(run):
    def answers(words=""):
        outcome = run(f"gpu-exact --tests sm_fp32 sm_special sm_shared_memory --rounds 2 {words}")
        seed = outcome.messages("note").split("the first seed is ")[1].split()[0]
        return seed, [event["digest"] for event in events_of(outcome, "answer")]

    seed, first = answers()
    assert len(set(first)) == 6
    assert answers(f"--seed {seed}") == (seed, first)
    assert not set(answers()[1]) & set(first)


def test_the_memory_test_covers_nearly_all_free_memory(run):
    outcome = run("gpu-memtest --rounds 2")
    assert_clean(outcome)
    assert outcome.metrics["coverage"] >= 95
    assert outcome.metrics["wrong_words"] == 0
    assert "first_bad_address" not in outcome.metrics
    assert_measured(outcome.figure("bw"))


def test_a_bad_word_is_found_with_its_address_and_bit(run):
    outcome = run("gpu-memtest --plant --percent 10 --rounds 6 --seed 69")
    assert outcome.exit_code == 1
    counts = [outcome.metrics[name] for name in ("memory_planted", "memory_found", "wrong_words", "wrong_bits")]
    assert counts == [18] * 4
    first = events_of(outcome, "mismatch")[0]["detail"]
    assert (outcome.metrics["first_bad_address"], outcome.metrics["first_bad_bit"]) == (first["address"], 69 % 64)


@pytest.mark.parametrize("flags", ["", "--doubles", "--tensor_core", "--tensor_core --pulse 0.1"])
def test_a_burn_finds_its_flipped_bits_and_nothing_else(run, flags):
    outcome = run(f"gpu-burn --time 0.3 --plant {flags}")
    assert outcome.exit_code == 1, outcome.output
    assert outcome.metrics["return_code"] != 0
    assert (outcome.metrics["gpu_0_pass"], outcome.metrics["abort"]) == (0, 0)
    assert outcome.metrics["gpu_0_planted"] == outcome.metrics["gpu_0_found"] == outcome.metrics["gpu_0_wrong_values"]
    assert {event["detail"]["test"] for event in events_of(outcome, "mismatch")} == {"exact", "random"}


def test_a_burn_of_two_passes_both_and_they_give_the_same_answers(run):
    outcome = run("gpu-burn --time 1.5 --tensor_core --devices 0 0")
    assert_clean(outcome)
    assert [outcome.metrics[name] for name in ("time", "abort", "gpu_0_pass", "gpu_1_pass")] == [1.5, 0, 1, 1]
    assert_measured(outcome.figure("gpu_1_fp16_tc_flops"))
    assert outcome.metrics["gpu_0_max_temperature"] > 0
    first, second = (event for event in events_of(outcome, "answer") if ", 1 rounds" in event["name"])
    assert first == second


def test_every_detector_fires_in_a_drill(new_gpuvet):
    gpuvet = new_gpuvet()
    done = gpuvet("check", "--drill", "--json", "--output-dir", "run")
    assert done.returncode == 0, done.stdout
    detectors = json.loads(done.stdout)["detectors"]
    assert {one["fault"] for one in detectors} == {
        "a flipped bit",
        "one wrong SM",
        "a bad memory word",
        "a slowed kernel",
    }
    assert not (gpuvet.folder / "run/verdict.json").exists()
