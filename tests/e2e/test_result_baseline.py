"""`gpuvet result generate-baseline`."""

import json

import pytest
from rule_files import (
    check_golden_case,
    column,
    golden_cases,
    results_text,
    rule,
    summary_rule,
    write_baseline,
    write_results,
    write_rules,
)

ALL = {"all": summary_rule("a/")}
SLOW = {"slow": rule("a/")}


def generate(gpuvet, nodes, *more, summary=ALL, diagnosis=None, previous=None):
    """The finished process, and the baseline if it wrote one."""
    folder = gpuvet.folder
    words = ["-d", write_results(folder, nodes), "-sr", write_rules(folder, summary)]
    words += [f"-dr={write_rules(folder, diagnosis, 'diagnosis.yaml')}"] if diagnosis else []
    words += ["-b", write_baseline(folder, previous)] if previous else []
    done = gpuvet("result", "generate-baseline", *words, "--output-dir", "out", *more)
    file = folder / "out" / "baseline.json"
    return done, json.loads(file.read_text()) if file.exists() else None


@pytest.mark.parametrize("name", golden_cases("baseline"))
def test_gives_what_superbench_gave(gpuvet, name):
    check_golden_case(gpuvet, name)


def test_values_that_break_the_rules_are_removed_until_none_does(gpuvet):
    nodes = column("a/bw", 10.0, 90.0, 100.0, 102.0)
    assert generate(gpuvet, nodes)[1] == {"a/bw": 75.5}
    assert generate(gpuvet, nodes, diagnosis=SLOW)[1] == {"a/bw": 101}
    later = SLOW | {"cap": rule("a/bw", "lambda x:x>101", "value")}
    assert generate(gpuvet, nodes, diagnosis=later)[1] == {"a/bw": 100}


def test_other_kinds_of_rule_are_skipped(gpuvet):
    rules = {
        "failure": rule("a/", "lambda x:x>0", "failure_check"),
        "kept": rule("a/", None, None, store=True),
        "multi": rule(None, "lambda l: len(l['kept']) > 0", "multi_rules"),
        "slow": rule("a/bw"),
    }
    done, baseline = generate(gpuvet, {"n": {"a/bw": 5.5, "a/return_code": 0}}, diagnosis=rules)
    assert (done.returncode, baseline) == (0, {"a/bw": 5.5})


def test_the_previous_value_and_the_first_rule_win(gpuvet):
    nodes = {"n": {"a/bw:0": 1.0, "a/bw:1": 3.0, "a/old": 5.0, "a/again": 6.0}}
    summary = {"pooled": summary_rule("a/bw", aggregate=r":(\d)"), **ALL}
    previous = {"a/old": 7.5, "a/again": -1, "b/other": "1.2e-05"}
    expected = {"a/bw:0": 2, "a/bw:1": 2, "a/old": 7.5, "a/again": -1, "b/other": 1.2e-05}
    assert generate(gpuvet, nodes, summary=summary, previous=previous)[1] == expected
    expected |= {"a/again": 6, "a/bw:0": 3, "a/bw:1": 3}
    assert generate(gpuvet, nodes, summary=summary, previous=previous, diagnosis=SLOW)[1] == expected


def test_small_values_are_numbers_and_empty_series_are_left_out(gpuvet):
    done, baseline = generate(gpuvet, {"n": {"a/tiny": 0.00001201, "a/none": None, "a/endless": float("inf")}})
    assert baseline == {"a/tiny": 1.2e-05} and "no baseline, for 'a/endless' and 1 more" in done.stderr


def test_integers_and_deterministic_figures_are_not_rounded(gpuvet):
    nodes = {f"n{i}": {"a/count": i * i, "a/deterministic_loss": 0.12345, "a/time": 0.01049} for i in range(3)}
    done, baseline = generate(gpuvet, nodes)
    assert baseline == {"a/count": 5 / 3, "a/deterministic_loss": 0.12345, "a/time": 0.01}
    assert "rounding moves the baseline of 'a/time' by over 1%" in done.stderr
    done, baseline = generate(gpuvet, nodes, "--decimal-place-value", 4)
    assert baseline["a/time"] == 0.01049 and "warning" not in done.stderr


def test_a_fleet_of_two_kinds_and_a_rule_without_a_series_warn(gpuvet):
    rules = {"near": rule("a/bw", "lambda x:abs(x)>0.05"), "ranked": rule(r"a/bw:\d+")}
    summary = {"all": summary_rule("a/", aggregate=True)}
    done, baseline = generate(gpuvet, column("a/bw:0", 50.0, 100.0), summary=summary, diagnosis=rules)
    assert baseline == {"a/bw": 75}
    assert "no value of 'a/bw' passes" in done.stderr and "rule 'ranked' matches nothing" in done.stderr


def test_diagnosis_takes_the_baseline_and_finds_the_slow_node(gpuvet):
    generate(gpuvet, column("a/time", 1.2e-5, 1.2e-5, 1.5e-5), diagnosis={"r": rule("a/", "lambda x:x>0.05")})
    done = gpuvet("result", "diagnosis", "-d", "results.jsonl", "-r", "diagnosis.yaml", "-b", "out/baseline.json")
    assert done.stdout.splitlines() == ["n2: Slow (1 issue)", "2 of 3 nodes accepted, on 1 metric"]


def test_a_damaged_line_exits_3_and_the_rest_is_still_written(gpuvet):
    done, baseline = generate(gpuvet, "cut off\n" + results_text(column("a/bw", 2.0)), "--json")
    assert done.returncode == 3 and "error: results.jsonl:1: " in done.stderr
    assert baseline == json.loads(done.stdout)["baseline"] == {"a/bw": 2}


def test_errors_exit_2_and_write_nothing(gpuvet):
    done, baseline = generate(gpuvet, column("a/bw", 2.0), summary={"r": summary_rule("a/", "average")})
    assert (done.returncode, baseline) == (2, None) and "'average' is not a statistic" in done.stderr
    assert "--summary-rule-file is needed" in gpuvet("result", "generate-baseline", "-d", "results.jsonl").stderr
    assert "(or -sr)" in gpuvet("result", "generate-baseline", "--help").stdout
