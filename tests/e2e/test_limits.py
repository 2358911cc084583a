"""Inputs beyond the limits of docs/limits.md are refused by name, in 1 GB of memory. bench/limits.py times them."""

import json
import re
import sys
from random import Random

import pytest
from acting import WITH_ACTOR
from conftest import REPOSITORY
from rule_files import rule, write, write_results, write_rules

sys.path.append(str(REPOSITORY / "bench"))
from oversized import EXCESSES, MEMORY_CAP, RESULTS, SUITE, Excess, command, lines, stage, suite
from oversized import rules as rules_of

PAGE = (REPOSITORY / "docs/limits.md").read_text()
ONE_RANK_PAIRS = {"modes": [{"name": "mpi", "proc_num": 1, "pattern": {"type": "pair-wise"}}]}


def run_capped(gpuvet, excess):
    stage(excess, gpuvet.folder)
    program, gpuvet.program = gpuvet.program, MEMORY_CAP[0]
    return gpuvet(*MEMORY_CAP[1:], program, *excess.words.split(), env=WITH_ACTOR)


@pytest.mark.parametrize("name", EXCESSES)
def test_an_input_beyond_a_limit_is_refused_with_the_limit_that_the_manual_states(gpuvet, name):
    excess = EXCESSES[name]
    done = run_capped(gpuvet, excess)
    assert (done.returncode, excess.says in done.stderr) == (excess.exit_code, True), done.stderr[:1000]
    assert len(done.stderr) < 5000
    assert "%" not in excess.says or excess.says in PAGE
    for limit in map(int, re.findall(r" (\d+)\b", excess.says)):
        assert re.search(rf" {limit >> 20} MiB" if limit % (1 << 20) == 0 else rf" {limit:,}\b(?!,\d)", PAGE)


def with_memory(gpuvet, available_kib, cgroup_bytes="max"):
    """The variables for a machine that has so much."""
    root = gpuvet.folder / "root"
    files = {"proc/meminfo": f"MemAvailable: {available_kib} kB\n", "sys/fs/cgroup/memory.max": f"{cgroup_bytes}\n"}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return {"GPUVET_SYSROOT": root}


@pytest.mark.parametrize(
    ("memory", "nodes", "says"),
    [
        ((10**9,), 40_000, "the 1e+09 values"),
        ((200_000,), 4000, "the limit of 102 MB"),
        ((10**9, 200_000_000), 4000, "the limit of 100 MB"),
    ],
    ids=["plenty", "small machine", "small cgroup"],
)
def test_the_largest_table_follows_the_memory_that_is_left(gpuvet, memory, nodes, says):
    stage(Excess(RESULTS, lambda: lines('{"node": "n#", "a/m#": 1}', nodes), ""), gpuvet.folder)
    done = gpuvet(*RESULTS.split(), env=with_memory(gpuvet, *memory))
    assert (done.returncode, says in done.stderr) == (2, True), done.stderr


def test_a_small_input_is_read_in_a_cgroup_that_looks_full(gpuvet):
    stage(Excess(RESULTS, lambda: lines('{"node": "n#", "a/m": 1}', 10), ""), gpuvet.folder)
    done = gpuvet(*RESULTS.split(), env=with_memory(gpuvet, 10**9, 0))
    assert (done.returncode, "10 of 10 nodes accepted" in done.stdout) == (0, True), done.stderr


@pytest.mark.parametrize(
    ("words", "says"),
    [("report input --output-dir out", "a page of 45000 nodes"), ("compare input input", "comparing input with input")],
)
def test_a_table_that_fits_is_refused_if_the_work_on_it_would_not(gpuvet, words, says):
    is_page = words.startswith("report")
    text = lines('{"node": "n#", "a/m": 1}', 45_000) if is_page else lines('{"node": "n#", "a/m#": 1}', 2400)
    (gpuvet.folder / "input").write_text(text)
    done = gpuvet("result", *words.split(), env=with_memory(gpuvet, 1))
    assert (done.returncode, says in done.stderr) == (2, True), done.stderr


def test_a_plan_is_made_or_refused_and_never_runs_out_of_memory(gpuvet):
    (gpuvet.folder / "input").write_text(suite({"command": command() | ONE_RANK_PAIRS}))
    program, gpuvet.program = gpuvet.program, "prlimit"
    codes = [
        gpuvet("--data=120000000", program, *SUITE.split(), "-l", f"n[1-{hosts}]").returncode
        for hosts in range(190, 330, 20)
    ]
    assert (codes, codes[0], codes[-1]) == (sorted(codes), 0, 2)


def test_issues_take_little_memory_and_too_many_for_json_are_refused(gpuvet):
    """Their words come to 100 MB, which only the file can hold."""
    name = "a/" + "m" * 2000
    values = {f"{name}{n}": 2 for n in range(50)}
    write_results(gpuvet.folder, {f"n{n}": values for n in range(20)})
    write_rules(gpuvet.folder, {f"r{n}": rule("a/", "lambda x: x > 1", "value") for n in range(50)})
    words = ["result", "diagnosis", "-d", "results.jsonl", "-r", "rules.yaml", "--output-file-format", "jsonl"]
    program, gpuvet.program = gpuvet.program, "prlimit"
    done = gpuvet("--data=90000000", program, *words, "--output-dir", "out")
    assert (done.returncode, done.stdout.count("(2500 issues)")) == (0, 20), done.stderr
    (gpuvet.folder / "out/diagnosis_summary.jsonl").unlink()
    done = gpuvet("--data=200000000", program, *words, "--json")
    assert (done.returncode, "ulimit -d; leave out --json" in done.stdout) == (2, True), done.stdout[:1000]


def test_nodes_are_in_the_order_of_their_details_however_late_those_differ(gpuvet):
    random = Random(1)
    nodes = {
        f"n{n}": {f"a/{'m' * 100}{m:02}": random.choice((0, 2, 2, 2, 3)) if m % 7 == 0 else 2 for m in range(29)}
        for n in range(200)
    }
    results = write_results(gpuvet.folder, nodes)
    rules = write_rules(gpuvet.folder, {"r": rule("a/", "lambda x: x > 1", "value")})
    rows = json.loads(gpuvet("result", "diagnosis", "-d", results, "-r", rules, "--json").stdout)["not_accepted"]
    details = {row["node"]: row["issue_details"] for row in rows}
    assert [row["node"] for row in rows] == sorted(nodes, key=details.get, reverse=True)


def test_a_pattern_for_each_of_many_metrics_is_within_the_limit_of_tries(gpuvet):
    results = write_results(gpuvet.folder, {"n": {f"a/m{n}_bw": 1 for n in range(4000)}})
    rules = write(gpuvet.folder, "rules.yaml", rules_of(f"a/m{n}_bw" for n in range(20_000)))
    done = gpuvet("result", "diagnosis", "-d", results, "-r", rules, "--json")
    assert (done.returncode, json.loads(done.stdout).get("metrics")) == (0, 4000), done.stdout[:1000]


def test_the_index_of_names_selects_what_pythons_search_does(gpuvet):
    names = ["a/x", "a/xy", "a/y", "a/y:1", "a:k/x", "a/a/x", "a/Z", "a/é", "a/x+", "a/" + "b/" * 20 + "a/xy", "a/"]
    patterns = ["a/x", "a/xy?", "a/x*", "a/xy{0}", "a/q|y", "a/(?i:z)", "a/é?", "a/x+", "a:*.*/x", "a/y:\\d", "a:k/"]
    patterns += ["a/xy(?#no)*", "a/[xy]", "a/x$", "a/.", "a/xy"]
    results = write_results(gpuvet.folder, {"n": dict.fromkeys(names, 1)})
    rules = {str(n): rule(pattern, f"lambda x: x > -{n}", "value") for n, pattern in enumerate(patterns)}
    done = gpuvet("result", "diagnosis", "-d", results, "-r", write_rules(gpuvet.folder, rules), "--json")
    details = json.loads(done.stdout)["not_accepted"][0]["issue_details"]
    found = {(name, patterns[int(n)]) for name, n in re.findall(r"([^,]+)\(VAL: [^,]* -(\d+)\)", details)}
    assert found == {(name, one) for name in names for one in patterns if one == name or re.search(one, name)}


def test_values_after_a_long_gap_keep_their_nodes(gpuvet):
    nodes = {f"n{n:02}": {"a/all": 0} | ({"a/rare": n} if n in (1, 20, 21, 39) else {}) for n in range(40)}
    text = "".join(json.dumps({"node": name, **values}) + "\n" for name, values in nodes.items())
    results = write_results(gpuvet.folder, text.replace('"a/rare": 21', '"a/rare": 21, "a/rare": 22'))
    rules = write_rules(gpuvet.folder, {"r": rule("a/", "lambda x: x > 0", "value")})
    done = gpuvet("result", "diagnosis", "-d", results, "-r", rules, "--json")
    found = {
        row["node"]: re.findall(r"VAL: (\d+)", row["issue_details"]) for row in json.loads(done.stdout)["not_accepted"]
    }
    assert found == {"n01": ["1"], "n20": ["20"], "n21": [], "n39": ["39"]}
    assert "'a/rare' is given twice" in done.stderr


def test_a_costly_pattern_may_still_be_tried_on_a_few_names(gpuvet):
    results = write_results(gpuvet.folder, {"n": {f"a/{'a' * 16}_": 1, "a/aa": 1}})
    rules = write_rules(gpuvet.folder, {"r": rule("a/(a+)+$", "lambda x: x > 0", "value")})
    done = gpuvet("result", "diagnosis", "-d", results, "-r", rules, "--json")
    assert json.loads(done.stdout)["not_accepted"][0]["issue_num"] == 1
