"""`gpuvet result score` on gpuvet's own run folders."""

import json
import math
import shlex

import pytest
from acting import entry, job_folder, run_suite
from machines import Machine


def command(*records, end="true", mode=None, **keys):
    lines = shlex.join(json.dumps(record) for record in records)
    parameters = {"command": f"printf '%s\\n' {lines} >&$DATA_FD; {end}"}
    return {"enable": True, "modes": [{"name": "local", **(mode or {})}], "parameters": parameters, **keys}


def rates(*values):
    return [{"task": "train", "rate": value, "units": "items/s"} for value in values]


def score(gpuvet, *paths):
    done = gpuvet("result", "score", *(paths or ["out"]), "--json")
    return done.returncode, json.loads(done.stdout)


def test_milabenchs_records_give_milabenchs_score(gpuvet, build_dir):
    steps = rates(1, 10, 20, 30, 900)
    suite = {
        "command:each": command(*steps, weight=3, mode={"proc_num": "auto"}),
        "command:prefix": command(*steps, mode={"proc_num": 2, "prefix": "CUDA_VISIBLE_DEVICES={proc_rank}"}),
        "command:all": command(*rates(10, 30), weight=1, mode={"proc_num": 2}),
    }
    machine = Machine(gpuvet.folder / "machine", build_dir, gpus=2)
    machine.gpus[1]["used_memory_bytes"] = 700 << 20
    assert run_suite(gpuvet, suite, env=machine.environment()).returncode == 0
    code, table = score(gpuvet)
    assert (code, table["score"]) == (0, pytest.approx((40**3 * 20) ** 0.25))
    assert {name: row["score"] for name, row in table["benchmarks"].items()} == {
        "command:all": 20,
        "command:each": 40,
        "command:prefix": 40,
    }
    row = table["benchmarks"]["command:each"]
    assert (row["n"], row["perf"], row["weight"], row["per_gpu_mean"]) == (2, 1021 / 8, 3, {"0": 20, "1": 20})
    assert row["peak_memory"] >= 700
    assert score(gpuvet, "out/results-summary.jsonl") == (code, table)


def test_other_figures_are_scored_by_their_throughput_or_else_their_time(gpuvet):
    def figure(metric, value, unit, better):
        return {"metric": metric, "value": value, "unit": unit, "better": better}

    time = figure("step", 4, "ms", "lower")
    speeds = [figure("in", 2, "GB/s", "higher"), figure("out", 8, "GB/s", "higher")]
    others = [figure("burst_in", 99, "GB/s", "higher"), figure("ratio", 99, "%", "higher")]
    suite = {"act": entry(weight=1), "command:time": command(time), "command:two": command(time, *speeds, *others)}
    run_suite(gpuvet, suite)
    code, table = score(gpuvet)
    assert (code, table["score"]) == (0, pytest.approx(10))
    assert [(row["metric"], row["perf"]) for row in table["benchmarks"].values()] == [
        ("speed", 10),
        ("1 / step", 250),
        ("geometric mean of 2 figures", pytest.approx(4)),
    ]


def test_a_run_whose_score_has_a_hole_is_incomplete(gpuvet):
    suite = {
        "command:sound": command(*rates(5), weight=1),
        "command:unweighed": command(weight=0),
        "command:mute": command(weight=1),
        "command:zero": command(*rates(0), weight=1),
        "command:large": command(weight=1, where="gpus", gpu_memory=1000),
    }
    done = run_suite(gpuvet, suite, "--json")
    verdict = json.loads(done.stdout)
    errors = {(one["code"], one["check"]) for one in verdict["findings"] if one["status"] == "error"}
    assert (done.returncode, errors) == (3, {("no-rate", "command:mute"), ("no-rate", "command:zero")})
    assert (
        verdict["score"]["skipped"]["command:large"]["reason"] == "it needs two or more GPUs and 1000 GiB on each GPU"
    )


def test_each_way_to_fail_is_a_failure(gpuvet):
    suite = {
        "command:nan": command(*rates(5), {"task": "train", "loss": math.nan}, {"$event": "stop"}),
        "command:exit": command(*rates(5), end="exit 7"),
        "command:silent": command({"task": "train", "loss": 1}),
        "command:weighed": command(weight=1),
        "command:negative": command(*rates(5, -5)),
        "act:wrong": entry("hello ready figure event=mismatch end"),
        "act:one": entry("hello ready figure 1@crash end", ranks=2),
    }
    run_suite(gpuvet, suite)
    code, table = score(gpuvet)
    assert (table["verdict"], table["failure_rate"]) == ("fail", 7 / 8)
    assert code == (3 if table["problems"] else 0)
    assert {name: row["fail"] for name, row in table["benchmarks"].items()} == dict.fromkeys(suite, 1)


def test_a_job_that_never_ended_fails(gpuvet):
    run_suite(gpuvet, {"act": entry(weight=1)})
    events = job_folder(gpuvet) / "events.jsonl"
    events.write_text(events.read_text()[:-10])
    code, table = score(gpuvet)
    assert (code, table["verdict"], table["score"]) == (3, "fail", 0)
    assert "events.jsonl: it never ended" in table["benchmarks"]["act"]["failures"][0]


def test_without_weights_there_is_no_score_and_a_run_counts_once(gpuvet):
    run_suite(gpuvet, {"act": entry()})
    code, table = score(gpuvet)
    assert (code, table["score"], table["notes"]) == (0, None, ["no benchmark has a weight, so there is no Score"])
    code, table = score(gpuvet, "out", ".")
    assert (code, table["benchmarks"]["act"]["n"]) == (3, 1)
