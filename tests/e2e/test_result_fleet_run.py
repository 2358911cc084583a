"""The `result` commands on the run folder of a fleet."""

import json

import pytest
from browsing import ODD_NAME, browse, chromium  # noqa: F401
from fleet_folders import LAUNCHED, FleetFolder, measured

# ruff: noqa: F811

RULES = """
superbench:
  rules:
    slow: {function: value, criteria: 'lambda x: x < 90', categories: copy, statistics: [mean], metrics: [copy/copy_bw]}
"""


def usual(*nodes):
    return 100 + sum(nodes) % 5 / 10


def sound(gpuvet, name="run", count=8, pair_rate=usual):
    folder = FleetFolder(gpuvet.folder / name, count)
    folder.alone("copy", lambda node: measured(copy_bw=usual(node)), weight=1)
    folder.every_pair(pair_rate, rounds=min(count - 1, 7))
    return folder


def result(gpuvet, *arguments):
    done = gpuvet("result", *arguments, "--json")
    return done.returncode, json.loads(done.stdout), done.stderr


def faults(verdict):
    return {(one["node"], one["code"]) for one in verdict["findings"] if one["status"] in ("warn", "error", "fail")}


def commands(gpuvet):
    (gpuvet.folder / "rules.yaml").write_text(RULES)
    data = ["-d", "run", "--output-dir", "out"]
    return [
        ["outliers", "run"],
        ["score", "run"],
        ["compare", "old", "run", "--fail-on-regression", "3%"],
        ["diagnosis", *data, "-r", "rules.yaml", "--fail-on-defect"],
        ["summary", *data, "-r", "rules.yaml"],
        ["generate-baseline", *data, "-sr", "rules.yaml"],
    ]


def test_every_command_reads_a_sound_fleet(gpuvet):
    sound(gpuvet, "old").write()
    sound(gpuvet).write()
    for command in commands(gpuvet):
        done = gpuvet("result", *command)
        assert done.returncode == 0, (command, done.stdout, done.stderr)
    assert result(gpuvet, "score", "run")[1]["score"] == pytest.approx(100.2, abs=0.1)


@pytest.mark.parametrize("code", ["host-unreachable", "host-lost"])
def test_no_command_passes_an_absent_node(gpuvet, code):
    sound(gpuvet, "old").write()
    folder = sound(gpuvet)
    folder.absent(5, code, "no route to host")
    folder.write()
    for command in commands(gpuvet):
        done = gpuvet("result", *command)
        assert done.returncode == 3, (command, done.stdout, done.stderr)
        assert "n5" in done.stdout + done.stderr and code in done.stdout + done.stderr
    assert result(gpuvet, "report", "run")[1]["verdict"] == "incomplete"


def test_a_killed_run_is_read_from_its_events(gpuvet):
    sound(gpuvet, "old").write()
    folder = sound(gpuvet)
    folder.alone("last", lambda node: [LAUNCHED] if node == 2 else measured(copy_bw=1))
    folder.write(state="running")
    (folder.path / "results-summary.jsonl").write_text('{"node": "of an earlier try", "a/b_bw": 1}\n')
    for command in [*commands(gpuvet), ["report", "run"]]:
        done = gpuvet("result", *command)
        assert done.returncode in (1, 3) and "the run was killed" in done.stdout + done.stderr, command
    assert result(gpuvet, "summary", "-d", "run", "-r", "rules.yaml")[1]["nodes"] == 8
    status, verdict, _ = result(gpuvet, "outliers", "run")
    assert (status, ("n2", "interrupted") in faults(verdict)) == (3, True), verdict


def test_outliers_holds_neither_a_pairs_figures_nor_its_failure_against_a_node(gpuvet):
    sound(gpuvet, pair_rate=lambda *pair: None if 3 in pair else 10 if 6 in pair else 100).write()
    code, verdict, _ = result(gpuvet, "outliers", "run")
    assert (code, faults(verdict)) == (0, set())


def test_outliers_gives_each_finding_of_the_verdict_to_its_own_node(gpuvet):
    findings = [
        {"status": "fail", "code": "xid", "node": "n2"},
        {"status": "fail", "code": "slow-link", "node": "n4", "peer": "n5"},
        {"status": "fail", "code": "slow", "node": "n6", "detail": {"source": "outliers"}},
    ]
    (sound(gpuvet).write() / "verdict.json").write_text(json.dumps({"verdict": "fail", "findings": findings}))
    code, verdict, _ = result(gpuvet, "outliers", "run")
    assert (code, faults(verdict)) == (1, {("n2", "own-verdict"), (None, "own-verdict")})
    assert result(gpuvet, "report", "run")[1]["verdict"] == "fail"


def test_the_page_has_the_absent_nodes_and_the_pair_matrix(gpuvet, browse):
    def rate(*pair):
        return None if pair == (0, 6) else 50 if 3 in pair else usual(*pair)

    folder = sound(gpuvet, pair_rate=rate)
    folder.names[1] = ODD_NAME.replace("/", "")
    folder.names.append("n8")
    folder.jobs.append([])
    folder.absent(8, "host-key", "the key has changed")
    for partner in (1, 2, 4):
        folder.pairs([sorted((3, partner)), (5, 7)], rate, again=True)
    folder.write()
    code, document, _ = result(gpuvet, "report", "run", "--output-dir", ".")
    assert (code, document["verdict"]) == (0, "fail")

    page = browse(gpuvet.folder / "report.html")
    assert "Bad nodes: n[3,8]" in page.page.locator(".verdict").text_content()
    statuses = {row["Node"]: row["Status"] for row in page.rows("Nodes")}
    assert {node: status for node, status in statuses.items() if status != "pass"} == {"n3": "fail", "n8": "error"}
    pairs = page.section("Pairs: tcp-bw")
    assert pairs.locator(".pairs tbody th").all_text_contents() == folder.names
    assert pairs.locator(".pairs .fail").first.get_attribute("title") == "n0 and n6: failed"
    assert pairs.locator(".pairs .shade3").count() == 14 and pairs.locator(".pairs .again").count() == 8
    page.open(page.section("Nodes").get_by_role("link", name="n8", exact=True))
    assert "the key has changed" in page.section("Actions").text_content()


def test_the_matrix_of_a_large_fleet_stays_small_and_shows_a_slow_pair(gpuvet):
    folder = FleetFolder(gpuvet.folder / "run", 200)
    folder.every_pair(lambda *pair: 50 if pair == (70, 129) else usual(*pair), rounds=2)
    folder.write()
    result(gpuvet, "report", "run", "--output-dir", ".")
    text = (gpuvet.folder / "report.html").read_text()
    matrix = text[text.index('<table class="pairs') :].partition("</table>")[0]
    assert len(matrix) < 50_000 and 'title="n070 and n129: 50' in matrix
