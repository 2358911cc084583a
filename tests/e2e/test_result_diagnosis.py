"""`gpuvet result diagnosis`: what the rules find, and what becomes of bad input."""

import codecs
import json

import pytest
from rule_files import (
    check_golden_case,
    column,
    golden_cases,
    results_text,
    rule,
    rules_text,
    write_baseline,
    write_results,
    write_rules,
)

NODES = column("a/bw:0", 100, 90, 101)
SLOW = {"slow": rule("a/bw")}
BASELINE = {"a/bw": 100}
FAILURE = rule("a/return_code", "lambda x:x>0", "failure_check", "Failed")


def diagnose(gpuvet, nodes=NODES, rules=SLOW, baseline=BASELINE, *more):
    """The finished process, and its report's rows by node."""
    folder = gpuvet.folder
    files = [
        "-d",
        write_results(folder, nodes),
        "-r",
        write_rules(folder, rules),
        "-b",
        write_baseline(folder, baseline),
    ]
    done = gpuvet("result", "diagnosis", *files, "--output-file-format", "jsonl", "--output-dir", "out", *more)
    report = folder / "out" / "diagnosis_summary.jsonl"
    rows = map(json.loads, report.read_text().splitlines()) if report.exists() else []
    return done, {row["index"]: row for row in rows}


def multi(criteria, **more):
    return rule(None, criteria, "multi_rules", "Spread", **more)


def store(metrics):
    return rule(metrics, None, None, store=True)


@pytest.mark.parametrize("name", golden_cases("diagnosis"))
def test_gives_what_superbench_gave(gpuvet, name):
    check_golden_case(gpuvet, name)


def test_a_defect_exits_0_unless_asked_otherwise(gpuvet):
    done, rows = diagnose(gpuvet)
    assert (done.returncode, done.stdout) == (0, "n1: Slow (1 issue)\n2 of 3 nodes accepted, on 1 metric\n")
    assert "warning" not in done.stderr
    details = "a/bw:0(B/L: 100.0000 VAL: 90.0000 VAR: -10.00% Rule:lambda x:x<-0.05)"
    assert rows == {"n1": {"Category": "Slow", "Defective Details": details, "a/bw:0": -0.1, "index": "n1"}}
    assert diagnose(gpuvet, NODES, SLOW, BASELINE, "--fail-on-defect")[0].returncode == 1
    assert diagnose(gpuvet, column("a/bw", 100), SLOW, BASELINE, "--fail-on-defect")[0].returncode == 0


def test_json_is_one_document_even_with_damaged_input(gpuvet):
    done, _ = diagnose(gpuvet, results_text(NODES) + '{"a/bw:0": 1', SLOW, BASELINE, "--json")
    document = json.loads(done.stdout)
    assert (done.returncode, document["nodes"], document["file"]) == (3, 3, "out/diagnosis_summary.jsonl")
    assert [(one["node"], one["category"]) for one in document["not_accepted"]] == [("n1", "Slow")]
    assert document["problems"][0].startswith("results.jsonl:4: ")


def test_the_baseline_is_found_by_name_then_without_rank_then_by_benchmark(gpuvet):
    nodes = {"n": {"a/bw:0": 1, "a/bw:10": 1, "a/other": 1}}
    _, rows = diagnose(gpuvet, nodes, {"r": rule("a/.*")}, {"a/bw:0": 2, "a/bw": "4", "a": 8, "unused": "nan"})
    assert [rows["n"][name] for name in nodes["n"]] == [-0.5, -0.75, -0.875]


@pytest.mark.parametrize("baseline", [{}, {"a/bw": 0}, {"a": 100}, {"a/bw": None}, '{"a/bw": NaN}'])
def test_a_value_without_a_baseline_is_an_error(gpuvet, baseline):
    done, _ = diagnose(gpuvet, baseline=baseline)
    assert (
        done.returncode == 2 and "rules.yaml:3: rule 'slow' needs a baseline other than 0 for 'a/bw:0'" in done.stderr
    )
    assert not (gpuvet.folder / "out").exists()


def test_a_missing_metric_is_a_defect_only_to_failure_check_and_else_a_warning(gpuvet):
    nodes = {"whole": {"a/bw": 100, "a/return_code": 0}, "no-bw": {"a/return_code": 0}, "no-code": {"a/bw": 100}}
    done, rows = diagnose(gpuvet, nodes, {"before": rule("a/ret", "lambda x:x>0", "value"), "f": FAILURE, **SLOW})
    assert [(name, row["Category"], row["Defective Details"]) for name, row in rows.items()] == [
        ("no-code", "FailedTest", "a/return_code_miss")
    ]
    assert "accepted without some of the metrics that the rules select: node 'no-bw';" in done.stderr


def test_stored_values_are_compared_without_bool_and_without_the_missing(gpuvet):
    nodes = {
        "even": {"a/bw:0": 10, "a/bw:1": 10, "a/bw:2": 10},
        "uneven": {"a/bw:1": 10, "a/bw:2": 5},
        "none": {"b/x": 1},
    }
    spread = multi("lambda l: min(l['bw'].values()) / max(l['bw'].values()) < 0.9")
    done, rows = diagnose(gpuvet, nodes, {"bw": store("a/bw"), "spread": spread})
    assert (done.returncode, list(rows)) == (0, ["uneven"])
    assert rows["uneven"]["a/bw:1"] == "N/A" and "node 'none'" in done.stderr


def test_stored_counts_fail_a_node_only_through_a_later_rule(gpuvet):
    nodes = {"one": {"a/bw:0": 50, "a/bw:1": 100}, "two": {"a/bw:0": 50, "a/bw:1": 50}}
    rules = {
        "slow": rule("a/bw", store=True),
        "both": multi("lambda l: l['slow'] >= 2", store=True),
        "last": multi("lambda l: sum(l.values()) == 3") | {"categories": "Last"},
    }
    _, rows = diagnose(gpuvet, nodes, rules)
    assert {name: row["Category"] for name, row in rows.items()} == {"two": "Last,Spread"}


def test_a_criterion_without_an_answer_passes_no_node_and_costs_no_other(gpuvet):
    done, rows = diagnose(gpuvet, column("a/x", 0, 0.1, 1), {"r": rule("a/x", "lambda x:1/x>2", "value")})
    assert done.returncode == 3 and "rule 'r' has no answer for node 'n0': division by zero" in done.stderr
    assert {name: row["Category"] for name, row in rows.items()} == {"n0": "RuleError", "n1": "Slow"}


def test_issues_are_counted_by_details_and_not_by_commas(gpuvet):
    _, rows = diagnose(gpuvet, NODES, {"r": rule("a/bw", "lambda x:min(x,0,1)<-0.05")}, BASELINE, "--output-all")
    assert [(row["Accept"], row["Number Of Issues"]) for row in rows.values()] == [(True, 0), (False, 1), (True, 0)]


@pytest.mark.parametrize(
    ("criteria", "values", "is_stale"),
    [
        ("lambda x:x<-0.05", (120, 115, 100), True),
        ("lambda x:x<-0.05 or x>1", (120, 115, None), True),
        ("lambda x:x>0.18", (80, 85, 100), True),
        ("lambda x:x<-0.05", (120, 109, 100), False),
        ("lambda x:x<-0.3", (80, 85, 80), False),
        ("lambda x:x>0.3", (120, 115, 120), False),
    ],
)
def test_a_baseline_that_most_nodes_beat_draws_a_warning(gpuvet, criteria, values, is_stale):
    done, _ = diagnose(gpuvet, column("a/bw", *values), {"r": rule("a/bw", criteria)})
    assert ("beat the baseline by over 10% in 'a/bw', so it is stale" in done.stderr) == is_stale


def test_a_rule_that_matches_nothing_warns_and_is_no_proof_of_health(gpuvet):
    rules = {"typo": rule("a/wb"), "other": rule("b/bw"), "bare": rule("bw")}
    done, rows = diagnose(gpuvet, NODES, rules)
    assert (done.returncode, rows, done.stderr.count("matches nothing")) == (0, {}, 3)
    assert "rules.yaml:3: rule 'typo' matches nothing: 'a/wb' selects no metric" in done.stderr
    assert diagnose(gpuvet, NODES, rules, BASELINE, "--fail-on-defect")[0].returncode == 3
    assert "matches only in part: 'a/wb'" in diagnose(gpuvet, NODES, {"r": rule(["a/bw", "a/wb"])})[0].stderr


@pytest.mark.parametrize(
    ("line", "node"),
    [
        (b'{"node": "n9", "a/bw:0": 10', "n9"),
        (b'{"node": "n\xff9", "a/bw:0": 10', "n\ufffd9"),
        (b'{"node": "n9"}', "n9"),
        (b'{"node": "n9", "a/bw:0": "fast"}', "n9"),
        (b'{"node": "n0", "a/bw:0": 100}', "n0"),
    ],
)
def test_a_damaged_result_is_named_and_never_passes(gpuvet, line, node):
    text = results_text(NODES).encode() + line
    done, rows = diagnose(gpuvet, text, SLOW, BASELINE, "--output-all", "--only-show-errors")
    assert done.returncode == 3 and done.stderr.startswith("error: results.jsonl:4: ")
    assert {name for name, row in rows.items() if not row["Accept"]} == {"n1", node}
    assert "BadResult" in rows[node]["Category"] and "results.jsonl:4" in rows[node]["Defective Details"]
    assert diagnose(gpuvet, text, SLOW, BASELINE, "--fail-on-defect")[0].returncode == 1


def test_the_order_of_nodes_and_keys_does_not_matter(gpuvet):
    nodes = {f"n{i}": {"a/bw:0": 100 - 3 * i, "a/bw:1": 90 + i} for i in range(6)}
    backwards = {name: dict(reversed(metrics.items())) for name, metrics in reversed(nodes.items())}
    expected = diagnose(gpuvet, nodes)[1]
    assert len(expected) == 6 and json.dumps(diagnose(gpuvet, backwards)[1]) == json.dumps(expected)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same(gpuvet, encoding):
    expected = diagnose(gpuvet)[1]
    texts = results_text(NODES), rules_text(SLOW), json.dumps(BASELINE, indent=2)
    done, rows = diagnose(gpuvet, *(codecs.encode(text.replace("\n", "\r\n\r\n"), encoding) for text in texts))
    assert (done.returncode, rows) == (0, expected)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("", "rules.yaml:1: there are no rules"),
        ("superbench:\n  rules:\n    r: [1\n", "rules.yaml:"),
        ("superbench:\n  rules:\n    r: 5\n", "rules.yaml:3: 'r' must be a mapping"),
        ("superbench:\n  rules:\n    r:\n      criteria: lambda x: x>0\n", "rules.yaml:4: "),
        (
            {"r": rule("a/bw", function="varience")},
            "rules.yaml:4: unknown function 'varience'; did you mean 'variance'",
        ),
        ({"r": rule("a/bw", "lambda x: open('made', 'w') is None")}, "rules.yaml:5: criteria: at character 11, 'open'"),
        ({"r": rule("a/bw", None, critera="lambda x:x>0")}, "did you mean 'criteria'"),
        ({"r": rule("a/bw", function=None, store=True)}, "rule 'r' needs 'function'"),
        ({"r": rule("a/bw", categories=None)}, "rules.yaml:3: rule 'r' needs 'categories'"),
        ({"r": rule([])}, "rule 'r' needs 'metrics'"),
        ({"r": rule(["a/bw", "a/(bw"])}, "rules.yaml:9: 'a/(bw' is not a regular expression"),
        ({"r": multi("lambda l: l['bw'] > 0"), "bw": store("a/bw")}, "'bw' is not an earlier rule"),
        ({"bw": store("a/bw"), "r": multi("lambda l: l['bw']['a/x'] > 0")}, "which rule 'bw' does not select"),
    ],
)
def test_a_bad_rule_file_is_refused_with_its_line(gpuvet, rules, message):
    done, _ = diagnose(gpuvet, NODES, rules)
    assert done.returncode == 2 and message in done.stderr, done.stderr
    assert sorted(path.name for path in gpuvet.folder.iterdir()) == ["baseline.json", "results.jsonl", "rules.yaml"]


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ("", "baseline.json:1: this is not JSON"),
        ('{\n"a/bw": 100,\n"a/x', "baseline.json:3: this is not JSON"),
        ("[100]", "baseline.json:1: a baseline is one JSON object"),
        ('{\n"a/bw": "1,5"\n}', "baseline.json:2: the baseline of 'a/bw' is not a number"),
        ('{"a": {"bw": 1}}', "the baseline of 'a' is not a number"),
        ('{\n"a/bw": 100,\n"a/bw": 50\n}', "baseline.json:3: 'a/bw' is given twice"),
    ],
)
def test_a_bad_baseline_is_refused_with_its_line(gpuvet, baseline, message):
    done, _ = diagnose(gpuvet, baseline=baseline)
    assert done.returncode == 2 and message in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-r rules.yaml", "--data-file is needed"),
        ("-d results.jsonl", "--rule-file is needed"),
        ("-d absent -r rules.yaml", "cannot read absent"),
        ("-d results.jsonl -r rules.yaml --output-file-format csv", "one of excel, json, jsonl, md, html"),
        ("-d results.jsonl -r rules.yaml --decimal-place-value -1", "from 0 to 30"),
        ("-d results.jsonl -r rules.yaml -b baseline.json --output-dir rules.yaml", "cannot write to rules.yaml"),
    ],
)
def test_bad_usage_exits_2(gpuvet, words, message):
    diagnose(gpuvet)
    done = gpuvet("result", "diagnosis", *words.split())
    assert done.returncode == 2 and message in done.stderr, done.stderr
