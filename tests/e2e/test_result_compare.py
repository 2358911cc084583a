"""`gpuvet result compare` on results files."""

import json
import math
import random

import pytest

GATE = ("--fail-on-regression", "3%")


def node(name="n0", seed=0):
    noise = random.Random(f"{name} {seed}")
    values = {"node": name}
    for rank in range(8):
        values[f"gemm-flops/return_code:{rank}"] = values[f"mem-bw/return_code:{rank}"] = 0
        for metric, value in (("gemm-flops/fp16_flops", 6e5), ("mem-bw/h2d_bw", 55), ("mine/copy_time", 2)):
            values[f"{metric}:{rank}"] = value * noise.gauss(1, 0.003)
    return values


def fleet(count=6, seed=0, prefix="n"):
    return [node(f"{prefix}{index}", seed) for index in range(count)]


def scaled(nodes, start, factor):
    return [{key: value * factor if key.startswith(start) else value for key, value in one.items()} for one in nodes]


def text_of(nodes):
    return "".join(json.dumps(one) + "\n" for one in nodes)


def save(gpuvet, name, nodes):
    (gpuvet.folder / name).parent.mkdir(parents=True, exist_ok=True)
    (gpuvet.folder / name).write_text(text_of(nodes))
    return name


def compared(gpuvet, *arguments):
    done = gpuvet("result", "compare", *arguments, "--json")
    assert done.returncode != 2, done.stderr
    return done.returncode, json.loads(done.stdout)["comparisons"][0]


def compare(gpuvet, old, new, *arguments):
    return compared(gpuvet, save(gpuvet, "old.jsonl", old), save(gpuvet, "new.jsonl", new), *arguments)


def statuses(comparison):
    return {one["metric"]: one["status"] for one in comparison["metrics"] if one["status"] != "noise"}


def breaks(comparison):
    return [(one["kind"], one["benchmark"], one["parts"]) for one in comparison["breaks"]]


def test_each_metric_has_its_change_and_interval_and_noise_passes(gpuvet):
    code, result = compare(gpuvet, fleet(), fleet(seed=1), *GATE)
    assert (code, result["verdict"], statuses(result), result["parts"], len(result["metrics"])) == (
        0,
        "pass",
        {},
        [],
        3,
    )
    for one in result["metrics"]:
        assert -0.02 < one["interval"][0] < one["change"] < one["interval"][1] < 0.02
        assert (one["pairs"], one["basis"]) == (48, "nodes")


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize(
    ("metric", "factor", "status", "code"),
    [
        ("mem-bw/h2d_bw", 0.95, "worse", 1),
        ("mem-bw/h2d_bw", 0.975, "worse", 0),
        ("mem-bw/h2d_bw", 1.2, "better", 0),
        ("mine/copy_time", 1.05, "worse", 1),
        ("mine/copy_time", 0.8, "better", 0),
    ],
)
def test_only_a_real_loss_beyond_the_limit_fails(gpuvet, count, metric, factor, status, code):
    found, result = compare(gpuvet, fleet(count), scaled(fleet(count, 1), metric, factor), *GATE)
    assert (found, statuses(result), result["parts"]) == (code, {metric: status}, [])
    (change,) = (one for one in result["metrics"] if one["metric"] == metric)
    assert change["interval"][0] < factor - 1 < change["interval"][1]


def test_without_the_gate_nothing_fails(gpuvet):
    code, result = compare(gpuvet, fleet(), scaled(fleet(5, 1), "mem-bw/h", 0.5))
    assert (code, result["verdict"], statuses(result)) == (0, None, {"mem-bw/h2d_bw": "worse"})


def test_one_slow_gpu_does_not_hide_in_a_fleet(gpuvet):
    new = fleet(30, 1)
    new[7]["mem-bw/h2d_bw:3"] /= 2
    code, result = compare(gpuvet, fleet(30), new, *GATE)
    assert (code, statuses(result)) == (1, {})
    assert [(one["part"], one["metric"]) for one in result["parts"]] == [("n7 rank 3", "mem-bw/h2d_bw")]


@pytest.mark.parametrize(("new", "code"), [(90, 1), (97, 0), (120, 0)])
def test_lone_values_are_said_to_tell_nothing_and_the_gate_goes_by_the_change(gpuvet, new, code):
    found, result = compare(gpuvet, [{"node": "a", "x/read_bw": 100}], [{"node": "b", "x/read_bw": new}], *GATE)
    assert (found, statuses(result), result["metrics"][0]["interval"]) == (code, {"x/read_bw": "unclear"}, None)
    assert "too few readings to tell" in gpuvet("result", "compare", "old.jsonl", "new.jsonl").stdout


def sweep(seed, sizes=30):
    noise = random.Random(seed)
    return [{"node": "a", **{f"x/size_{size}_bw": noise.gauss(100, 1.5) for size in range(sizes)}}]


def test_a_sweep_shows_the_noise_of_its_lone_values_and_a_loss_in_all_of_it_fails(gpuvet):
    code, result = compare(gpuvet, sweep(0), sweep(1), *GATE)
    assert (code, statuses(result), {one["basis"] for one in result["metrics"]}) == (0, {}, {"siblings"})
    assert min(one["change"] for one in result["metrics"]) < -0.03
    assert any("could hide a loss of 3%" in note for note in result["notes"])
    assert compare(gpuvet, sweep(0), scaled(sweep(1), "x/", 0.95), *GATE)[0] == 1
    assert set(statuses(compare(gpuvet, sweep(0, 7), sweep(1, 7))[1]).values()) == {"unclear"}


def runs(*values):
    return [{"node": "a", **{f"x/{run}/read_bw": value for run, value in enumerate(values)}}]


def test_repeats_show_the_noise(gpuvet):
    code, result = compare(gpuvet, runs(100, 110, 90, 104), runs(95, 106, 86, 99), *GATE)
    assert (code, statuses(result), result["metrics"][0]["basis"]) == (0, {}, "runs")
    assert any("could hide a loss of 3% in x/read_bw" in note for note in result["notes"])
    assert compare(gpuvet, runs(100, 100.4, 99.7), runs(95, 95.3, 94.8), *GATE)[0] == 1
    assert compare(gpuvet, runs(100, 100.4, 99.7), runs(95, 95.3, 94.8), *GATE, "--noise", "5%")[0] == 0


def test_a_gross_loss_does_not_pass_for_being_noisy(gpuvet):
    code, result = compare(gpuvet, runs(100, 160, 40, 110), runs(60, 100, 25, 70), *GATE)
    assert code == 3
    assert "measure again" in result["problems"][0]


def test_a_nodes_runs_in_several_folders_are_repeats_unless_they_are_copies(gpuvet):
    for side, values in (("old", (100, 101, 99)), ("new", (90, 91, 89))):
        for run, value in enumerate(values):
            save(gpuvet, f"{side}/{run}/results-summary.jsonl", runs(value))
    code, result = compared(gpuvet, "old", "new")
    assert (code, statuses(result)) == (0, {"x/read_bw": "worse"})
    save(gpuvet, "new/copy/results-summary.jsonl", runs(90))
    assert compared(gpuvet, "old", "new")[0] == 3


def test_fleets_with_no_node_in_common_are_compared_as_wholes(gpuvet):
    assert compare(gpuvet, fleet(), fleet(9, prefix="m"), *GATE)[0] == 0
    code, result = compare(gpuvet, fleet(), scaled(fleet(9, prefix="m"), "mem-bw/h", 0.95), *GATE)
    assert (code, statuses(result), result["breaks"]) == (1, {"mem-bw/h2d_bw": "worse"}, [])


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"mem-bw/return_code:2": 32}, "newly_fails"),
        ({"mem-bw/return_code:2": None}, "gone"),
        ({"mem-bw/h2d_bw:2": None}, "gone"),
        ({"mem-bw/h2d_bw:2": math.nan}, "gone"),
        ({"mem-bw/h2d_bw:2": 0}, "not_a_figure"),
        ({"mem-bw/h2d_bw:2": math.inf}, "not_a_figure"),
        ({"mine/copy_time:2": -1}, "not_a_figure"),
        ({"mine/copy_time:2": 0}, "not_a_figure"),
        ({"fresh/return_code:2": 1}, "newly_fails"),
    ],
)
def test_what_vanished_or_newly_fails_does_not_pass(gpuvet, change, kind):
    new = fleet(seed=1)
    new[4] |= change
    code, result = compare(gpuvet, fleet(), new, *GATE)
    assert code == 1
    assert breaks(result)[0] == (kind, next(iter(change)).split("/")[0], ["n4 rank 2"])


def test_a_missing_node_is_told_of_once_and_fails(gpuvet):
    code, result = compare(gpuvet, fleet(), fleet(5, 1), *GATE)
    assert (code, breaks(result)) == (1, [("node_gone", None, ["n5"])])
    assert compare(gpuvet, fleet(5), fleet(6, 1), *GATE)[0] == 0


def test_old_failures_and_new_metrics_are_listed_and_pass(gpuvet):
    old = node() | {"mem-bw/return_code:0": 4, "mem-bw/return_code:1": 4, "monitor/gpu_temperature:0": 50}
    new = node(seed=1) | {"mem-bw/return_code:0": 4, "x/read_bw": 1, "monitor/gpu_temperature:0": 70}
    code, result = compare(gpuvet, [old], [new], *GATE)
    assert (code, [one[0] for one in breaks(result)]) == (0, ["still_fails", "fixed", "added"])


def test_a_change_with_no_known_direction_is_incomplete_until_it_is_ignored(gpuvet):
    old, new = [node() | {"x/frobs": 10}], [node(seed=1) | {"x/frobs": 5}]
    code, result = compare(gpuvet, old, new, *GATE)
    assert code == 3
    assert "x/frobs changed by more than the limit" in result["problems"][0]
    assert compare(gpuvet, old, new, *GATE, "--ignore", "x")[0] == 0
    assert "--ignore 'y' matches no metric" in compare(gpuvet, old, new, "--ignore", "y")[1]["notes"]
    assert compare(gpuvet, old, new, *GATE, "--ignore", ".*")[0] == 3


def test_each_new_is_compared_with_old_and_the_worst_decides(gpuvet):
    sides = {"old": fleet(), "slow": scaled(fleet(seed=1), "mem-bw/h", 0.9), "same": fleet(seed=2)}
    done = gpuvet("result", "compare", *(save(gpuvet, name, nodes) for name, nodes in sides.items()), *GATE)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 1
    assert [line.split(":")[0] for line in lines if line.startswith(("old ->", "PASS", "FAIL"))] == [
        "old -> slow",
        "FAIL",
        "old -> same",
        "PASS",
    ]
    assert lines[3].startswith("mem-bw/h2d_bw ") and lines[3].endswith("nodes worse; FAILS")


def test_a_file_as_powershell_saves_it_in_another_order_gives_the_same_result(gpuvet):
    new = scaled(fleet(seed=1), "mem-bw/h", 0.9)
    clean = compare(gpuvet, fleet(), new, *GATE)
    quoted = [{key: str(value) for key, value in reversed(one.items())} for one in reversed(new)]
    (gpuvet.folder / "new.jsonl").write_bytes(text_of(quoted).replace("\n", "\r\n\r\n").strip().encode("utf-16"))
    assert compared(gpuvet, "old.jsonl", "new.jsonl", *GATE) == clean


@pytest.mark.parametrize("side", ["old", "new"])
@pytest.mark.parametrize(
    ("damage", "place"), [(lambda text: text[:-50], ":6"), (lambda text: text + text_of([node(seed=5)]), ":7")]
)
def test_damage_is_named_and_never_passes_while_the_rest_is_judged(gpuvet, side, damage, place):
    for factor, code in ((1, 3), (0.9, 1)):
        compare(gpuvet, fleet(), scaled(fleet(seed=1), "mem-bw/h", factor))
        file = gpuvet.folder / f"{side}.jsonl"
        file.write_text(damage(file.read_text()))
        done = gpuvet("result", "compare", "old.jsonl", "new.jsonl", *GATE, "--only-show-errors")
        assert done.returncode == code
        assert f"{side}.jsonl{place}" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a"], "name the old results and then the new"),
        (["a", "nowhere"], "cannot read nowhere"),
        (["a", "empty"], "empty:1: the file is empty"),
        (["a", "a", "--ignore", "("], "("),
        *((["a", "a", f"--fail-on-regression={limit}"], "takes a percentage") for limit in ("0.03", "-3%", "nan", "%")),
    ],
)
def test_bad_usage_is_refused(gpuvet, arguments, message):
    save(gpuvet, "a", fleet(1))
    save(gpuvet, "empty", [])
    done = gpuvet("result", "compare", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_name_cannot_drive_the_terminal(gpuvet):
    name = save(gpuvet, "a", [{"node": "a", "\x1b[2J/read_bw": 1}])
    assert "?[2J/read_bw" in gpuvet("result", "compare", name, name).stdout


def test_superbenchs_samples_and_parameters_are_used(gpuvet):
    for side, level, size in (("old", 100, 1), ("new", 95, 2)):
        save(gpuvet, f"{side}/results-summary.jsonl", [{"node": "a", "x/read_bw": level, "x/return_code": 0}])
        raw_data = {"read_bw": [[level + step % 3 - 1 for step in range(30)]]}
        values = {"return_code": [0], "read_bw": [level]}
        job = {"name": "x", "run_count": 1, "raw_data": raw_data, "result": values, "reduce_op": dict.fromkeys(values)}
        save(gpuvet, f"{side}/nodes/a/benchmarks/x/rank0/results.json", [[job]])
        config = f"superbench:\n  benchmarks:\n    x:\n      parameters: {{size: [{size}, 9], warmup: 5}}\n"
        (gpuvet.folder / side / "sb.config.yaml").write_text(config)
    _, result = compared(gpuvet, "old", "new")
    assert (statuses(result), result["metrics"][0]["basis"]) == ({"x/read_bw": "worse"}, "samples")
    assert result["environment"] == [{"setting": "x --size", "old": "1 9", "new": "2 9", "parts": ["a"]}]


def test_milabenchs_run_folders_are_compared(gpuvet):
    for side, level, code in (("old", 100, 0), ("slow", 90, 0), ("failed", 100, 1)):
        rates = [("data", {"task": "train", "rate": level + step % 3}) for step in range(30)]
        events = [("config", {"name": "net", "device": 0}), ("start", {}), *rates, ("end", {"return_code": code})]
        save(gpuvet, f"{side}/net.D0.data", [{"event": kind, "data": data} for kind, data in events])
    assert [compared(gpuvet, "old", side, *GATE)[0] for side in ("old", "slow", "failed")] == [0, 1, 1]
    assert statuses(compared(gpuvet, "old", "slow")[1]) == {"net/rate": "worse"}
