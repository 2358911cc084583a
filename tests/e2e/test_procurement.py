"""The suite `procurement`: its plan, what it skips, and the Score that it ends in."""

import json
import re

import pytest
from fleeting import Fleet
from procuring import Procurement
from test_result_score import process, write_run

SOME = ("--select", "resnet50,dlrm,opt-1_3b-multinode")
TWO_NODES = "it needs 2 nodes, and the run has 1"


@pytest.fixture
def suite(gpuvet, build_dir):
    suite = Procurement(gpuvet, build_dir)
    suite.report("resnet50", [100, 110], [200, 210])
    suite.report("dlrm", [1, 40, 50, 60, 999], [])
    return suite


def test_one_node_plans_all_but_the_two_entries_that_it_says_it_skips(suite):
    plan = suite.plan()
    assert (len(plan["jobs"]), sum(job["weight"] for job in plan["jobs"].values()), plan["said"]) == (23, 40, "")
    assert all(job["benchmark"] == f"milabench-{key}" and job["proc_num"] == 2 for key, job in plan["jobs"].items())
    assert plan["skipped"] == [
        {"key": f"opt-{size}-multinode", "weight": 10, "reason": TWO_NODES} for size in ("1_3b", "6_7b")
    ]
    assert f"opt-6_7b-multinode: skipped, as {TWO_NODES}" in suite.run("--dry-run").stdout


@pytest.mark.needs_shared
def test_names_batches_plans_and_weights_are_milabenchs(suite, shared_dir):
    section = (shared_dir / "compat/milabench.md").read_text().partition("## 7.")[2].partition("###")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines() if line.startswith("| ")]
    expected = {row[0]: (int(row[3].split()[0]), row[4], row[6], int(row[7])) for row in rows[1:]}

    def described(job):
        plan = "each" if job["launcher"] == "local" else "all, 2 nodes" if job["team"] else "all"
        return (job["parameters"]["batch_size"], job["parameters"]["precision"], plan, job["weight"])

    assert {key: described(job) for key, job in suite.plan("-l", "n1,n2")["jobs"].items()} == expected


def test_a_run_ends_in_a_score_of_each_gpus_rate_and_of_whole_jobs(gpuvet, suite):
    done = suite.run(*SOME, "--json")
    assert done.returncode == 0, done.stderr
    verdict = json.loads(done.stdout)
    table = verdict["score"]
    assert table == json.loads(gpuvet("result", "score", "out", "--json").stdout)
    columns = ("n", "fail", "perf", "score", "peak_memory", "ngpu")
    assert {name: tuple(row[column] for column in columns) for name, row in table["benchmarks"].items()} == {
        "resnet50": (2, 0, 155, 310, 9001, 1),
        "dlrm": (1, 0, 50, 50, 9000, 2),
    }
    assert table["score"] == pytest.approx((310 * 50) ** (1 / 2))
    assert table["score_counting_skipped"] == pytest.approx((310 * 50) ** (1 / 12))
    assert table["skipped"] == {"opt-1_3b-multinode": {"reason": TWO_NODES, "weight": 0, "uncounted_weight": 10}}
    assert (table["measured_by"], len(table["differences_from_milabench"])) == ("gpuvet", 3)
    assert "changed or cut" in table["notes"][0]
    unchecked = [(one["code"], one["check"]) for one in verdict["findings"] if one["status"] == "unchecked"]
    assert (verdict["verdict"], unchecked) == ("pass", [("not-planned", "opt-1_3b-multinode")])

    (gpuvet.folder / "weights.yaml").write_text("opt-1_3b-multinode: 10\n")
    counted = json.loads(gpuvet("result", "score", "out", "-c", "weights.yaml", "--json").stdout)
    assert counted["score"] == pytest.approx(table["score_counting_skipped"])


def test_the_terminal_and_the_page_say_what_was_skipped_and_whose_score_it_is(gpuvet, suite):
    done = suite.run(*SOME)
    assert re.match(r"Score: +124.50 .*not comparable with milabench's own", done.stdout.splitlines()[-1])
    assert "opt-1_3b-multinode: skipped" in done.stderr
    for text in (done.stdout, (gpuvet.folder / "out/report.html").read_text()):
        assert all(part in text for part in ("124.50", TWO_NODES, "synthetic", "CUDA graphs", "until the rate is"))


def test_a_stall_counts_by_its_time_and_not_as_one_step_among_many(suite):
    # Steps of one item: nine of 0.1 s and a stall of 1.1 s make two windows, of 0.5 s and of 1.5 s.
    suite.report("dlrm", [10] * 9 + [1 / 1.1], [], step_ms=200)
    table = json.loads(suite.run("--select", "dlrm", "--json").stdout)["score"]
    assert table["score"] == pytest.approx((5 / 0.5 + 5 / 1.5) / 2)


def test_a_job_fails_whole_with_any_of_its_ranks(suite):
    script = "dlrm.parameters.script=hello ready filed 1@crash end"
    done = suite.run(*SOME, "--json", "--override", script)
    table = json.loads(done.stdout)["score"]
    row = table["benchmarks"]["dlrm"]
    assert (done.returncode, table["verdict"], row["n"], row["fail"]) == (3, "fail", 1, 1)


def test_a_run_in_which_all_is_skipped_does_not_pass(suite):
    done = suite.run("--select", "multinode")
    assert (done.returncode, "Score:" in done.stdout) == (3, False)


def test_our_figures_are_never_pooled_or_compared_with_milabenchs(gpuvet, suite):
    suite.run("--select", "resnet50")
    write_run(gpuvet, process("resnet50"), folder="theirs")
    for command in ("score", "compare"):
        done = gpuvet("result", command, "theirs", "out")
        assert (done.returncode, done.stdout, "different methods" in done.stderr) == (2, "", True)
    assert json.loads(gpuvet("result", "score", "theirs", "--json").stdout)["measured_by"] == "milabench"


def test_two_nodes_are_one_process_and_a_node_without_its_partner_is_none(gpuvet, suite):
    fleet = Fleet(gpuvet, 2)
    for name in fleet.names:
        fleet.set_environment(name, suite.environment)
        suite.report("resnet50", [100], [200], folder=fleet.folder / name)
        suite.report("opt-1_3b-multinode", [30] if name == "n1" else [], [], folder=fleet.folder / name)
    fleet.set_reachable("n2", is_reachable=False)
    done = suite.run("--select", "resnet50,opt-1_3b-multinode", *fleet.arguments, "--json")
    table = json.loads(done.stdout)["score"]
    assert (done.returncode, table["verdict"], list(table["skipped"])) == (3, "incomplete", ["opt-1_3b-multinode"])

    fleet.set_reachable("n2", is_reachable=True)
    done = gpuvet("run", "--resume", "out", "--json")
    assert done.returncode == 0, done.stdout
    assert "was skipped" not in done.stdout
    table = json.loads(done.stdout)["score"]
    assert {name: (row["n"], row["ngpu"], row["score"]) for name, row in table["benchmarks"].items()} == {
        "resnet50": (4, 1, 300),
        "opt-1_3b-multinode": (1, 4, 30),
    }
    assert f"{table['score']:.2f}" in (gpuvet.folder / "out/report.html").read_text()
