"""Inputs beyond the limits of docs/limits.md are refused by name, in 1 GB of memory. bench/limits.py times them."""

import json
import re
import sys

import pytest
from acting import WITH_ACTOR
from conftest import REPOSITORY
from rule_files import rule, write_results, write_rules

sys.path.append(str(REPOSITORY / "bench"))
from oversized import EXCESSES, MEMORY_CAP, RESULTS, Excess, lines, stage

PAGE = (REPOSITORY / "docs/limits.md").read_text()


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
    for limit in map(int, re.findall(r" (\d+)\b(?!e)", excess.says)):
        assert re.search(rf" {limit >> 20} MiB" if limit % (1 << 20) == 0 else rf" {limit:,}\b(?!,\d)", PAGE)


def test_an_input_within_the_limits_that_does_not_fit_says_so(gpuvet):
    done = run_capped(gpuvet, Excess(RESULTS, lambda: lines('{"node": "n#", "a/m#": 1}', 20_000), ""))
    assert (done.returncode, "out of memory" in done.stderr) == (3, True), done.stderr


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
