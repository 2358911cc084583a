"""`gpuvet result summary`."""

import json

import pytest
from rule_files import (
    ODD_NAMES,
    check_golden_case,
    column,
    golden_cases,
    page_of,
    results_text,
    summary_rule,
    values_of,
    workbook_of,
    write_results,
    write_rules,
)


def summarize(gpuvet, nodes, rules, *more):
    files = ["-d", write_results(gpuvet.folder, nodes), "-r", write_rules(gpuvet.folder, rules)]
    return gpuvet("result", "summary", *files, "--output-dir", "out", *more)


def rows(gpuvet, nodes, *rules):
    done = summarize(gpuvet, nodes, {f"r{i}": rule for i, rule in enumerate(rules)})
    assert done.returncode == 0, done.stderr
    lines = (gpuvet.folder / "out" / "results-summary.md").read_text().splitlines()
    return [line.strip("| ").replace(" |", "") for line in lines if line and not line.startswith(("| metric", "| ---"))]


@pytest.mark.parametrize("name", golden_cases("summary"))
def test_gives_what_superbench_gave(gpuvet, name):
    check_golden_case(gpuvet, name)


def test_pooling_drops_only_a_final_rank(gpuvet):
    nodes = {"n": {"a:1/bw:0": 1, "a:1/bw:10": 2, "a:1/p90": 3, "a/x1": 4, "a/y:z": 5}}
    assert rows(gpuvet, nodes, summary_rule("a:*.*/", aggregate=True)) == [
        *("## All", "a/x1 mean 4.0", "a/y:z mean 5.0", "a:1/bw mean 1.5", "a:1/p90 mean 3.0")
    ]


def test_pooling_by_a_pattern_stars_each_group(gpuvet):
    nodes = {"n": {"a/gpu0_to_gpu1:0": 1, "a/gpu1_to_gpu0:0": 2, "a/cpu:0": 3, "a/cpu:1": 4}}
    pooled = summary_rule("a/", aggregate=r"(gpu(\d))_to_(gpu\d)(x)?")
    assert rows(gpuvet, nodes, pooled) == ["## All", "a/*_to_*:0 mean 1.5", "a/cpu mean 3.5"]


def test_rules_of_one_category_share_its_section_and_null_does_not_stop_rounding(gpuvet):
    nodes = {"n0": {"a/x": 1.23456, "a/y": 0.000012345, "a/z": None}, "n1": {"a/x": None, "a/y": 0.000012345}}
    rules = summary_rule("a/x", ["mean", "std"]), summary_rule("a/z", categories="Other"), summary_rule("a/y")
    assert rows(gpuvet, nodes, *rules) == [
        *("## All", "a/x mean 1.23", "a/x std nan", "a/y mean 1.2e-05", "## Other", "a/z mean nan")
    ]


def test_only_a_rule_of_nothing_but_integers_prints_them_so(gpuvet):
    nodes = column("a/code", 0, 32)
    assert rows(gpuvet, nodes, summary_rule("a/", ["count", "max"]))[1:] == ["a/code count 2", "a/code max 32"]
    assert rows(gpuvet, nodes, summary_rule("a/", ["count", "p50"]))[1:] == ["a/code count 2.0", "a/code p50 16.0"]
    assert rows(gpuvet, column("a/bw", 1.0, 2.0), summary_rule("a/", "max"))[1:] == ["a/bw max 2.0"]


def test_the_workbook_merges_equal_categories(gpuvet):
    rules = {
        "x": summary_rule("a/x", ["min", "mean", "max"], "=First"),
        "none": summary_rule("b/x", categories="Second"),
        "count": summary_rule("a/x", ["count", "max"], "Third"),
    }
    done = summarize(gpuvet, column("a/x", 1.004, 2.5), rules, "--output-file-format", "excel")
    assert done.returncode == 0 and "rule 'none' matches nothing" in done.stderr
    book = workbook_of(gpuvet.folder / "out" / "results-summary.xlsx")
    assert values_of(book["Raw Data"]) == [[None, "a/x"], ["n0", 1.004], ["n1", 2.5]]
    assert values_of(book["Summary"]) == [
        ["=First", "a/x", "min", 1],
        [None, "a/x", "mean", 1.75],
        [None, "a/x", "max", 2.5],
        ["Second", None, "mean", None],
        ["Third", "a/x", "count", 2],
        [None, "a/x", "max", 2.5],
    ]
    assert sorted(map(str, book["Summary"].merged_cells.ranges)) == ["A1:A3", "A5:A6"]


@pytest.mark.parametrize("kind", ["md", "html"])
def test_names_stay_text(gpuvet, kind):
    metrics = sorted(f"a/{name}" for name in ODD_NAMES)
    rules = {"r": summary_rule("a/", categories="<b>A</b>")}
    assert summarize(gpuvet, {"n": dict.fromkeys(metrics, 1)}, rules, "--output-file-format", kind).returncode == 0
    page = page_of(gpuvet.folder / "out" / f"results-summary.{kind}")
    assert page.headings == ["<b>A</b>"]
    assert page.rows == [["metric", "statistics", "values"], *([metric, "mean", "1.0"] for metric in metrics)]


def test_a_damaged_line_exits_3_and_the_rest_is_still_written(gpuvet):
    done = summarize(gpuvet, results_text(column("a/x", 1, 2.001)) + '{"a/x": 9', {"r": summary_rule("a/x")}, "--json")
    assert done.returncode == 3 and "error: results.jsonl:3: " in done.stderr
    row = {"category": "All", "metric": "a/x", "statistic": "mean", "value": pytest.approx(1.5005)}
    assert json.loads(done.stdout)["summary"] == [row]
    assert "| a/x | mean | 1.5 |" in (gpuvet.folder / "out" / "results-summary.md").read_text()


@pytest.mark.parametrize(
    ("rule", "more", "message"),
    [
        (summary_rule("a/x", ["mean", "median"]), (), "rules.yaml:6: 'median' is not a statistic"),
        (summary_rule("a/x", None), (), "rule 'r' needs 'statistics'"),
        (summary_rule("a/x", aggregate="a/x"), (), "rules.yaml:7: 'aggregate' must be true, false or a regular"),
        (summary_rule("a/x"), ("--output-file-format", "json"), "one of md, html, excel"),
    ],
)
def test_errors_exit_2_and_write_nothing(gpuvet, rule, more, message):
    done = summarize(gpuvet, column("a/x", 1), {"r": rule}, *more)
    assert done.returncode == 2 and message in done.stderr, done.stderr
    assert not (gpuvet.folder / "out").exists()
