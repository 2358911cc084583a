"""What `gpuvet result outliers` reads and saves: damaged input, check's run folders, baselines and rules."""

import json
import shutil

import pytest
from outlier_fleets import COMPUTE, Fleet, judge, names_of
from simulation import FAIL, INCOMPLETE, PASS, Simulation


@pytest.fixture
def fleet(gpuvet):
    """With five defects."""
    fleet = Fleet(gpuvet, 30)
    fleet.scale(0, COMPUTE, 0.93, gpu=5)
    fleet.scale(1, "h2d|d2h", 0.5, gpu=2)
    fleet.scale(2, "nccl", 0.8)
    fleet.remove(3, "^ib-")
    fleet.rows[4]["mem-bw/return_code:1"] = 4
    return fleet


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_another_order_gives_the_same_bytes(gpuvet, fleet, form):
    fleet.make_older(range(20, 30))

    def output(folder):
        done = gpuvet("result", "outliers", fleet.write(), "--output-dir", folder, *form)
        return done.stdout, {path.name: path.read_bytes() for path in (gpuvet.folder / folder).iterdir()}

    first = output("first")
    fleet.rows = [dict(fleet.random.sample(list(row.items()), len(row))) for row in reversed(fleet.rows)]
    assert output("second") == first


def test_a_file_as_powershell_saves_it_gives_the_same_verdict(gpuvet, fleet):
    clean = fleet.judge().stdout
    fleet.rows = [{name: str(value) for name, value in row.items()} for row in fleet.rows]
    fleet.file.write_bytes("\r\n\r\n".join(fleet.lines()).encode("utf-16"))
    assert judge(gpuvet, fleet.file).stdout == clean


@pytest.mark.parametrize("damage", ["cut off", "empty", "twice", "text"])
def test_a_damaged_result_is_named_and_never_passes(gpuvet, damage):
    fleet = Fleet(gpuvet, 12, heavy_tails=False)

    def judged():
        *lines, last = fleet.lines()
        damaged = {
            "cut off": last[:500],
            "empty": '{"node": "n011"}',
            "twice": lines[10],
            "text": json.dumps(fleet.rows[11] | {"mem-bw/h2d_bw:0": "fast"}),
        }
        fleet.file.write_text("\n".join([*lines, damaged[damage]]))
        return judge(gpuvet, fleet.file)

    assert judged().outcome == INCOMPLETE
    assert "results-summary.jsonl:12" in judged().the(code="bad-input")["message"]
    assert judged().passed == names_of(range(10 if damage == "twice" else 11))
    fleet.scale(0, COMPUTE, 0.8, gpu=1)
    assert judged().outcome == FAIL and judged().failed == {"n000"}


def test_a_damaged_file_in_a_nodes_folder_keeps_it_from_passing(gpuvet):
    fleet = Fleet(gpuvet, 8, heavy_tails=False)
    fleet.describe(range(8))
    (fleet.folder(2) / "sys_info.json").write_text('{"CPU": {"Mod')
    judged = fleet.judge()
    assert judged.outcome == INCOMPLETE and len(judged.passed) == 7
    assert "sys_info.json: it is cut off" in judged.the(node="n002")["message"]


def test_bad_usage_names_its_cause(gpuvet, fleet):
    fleet.describe([0])
    for arguments, cause in [
        ([], "name the results"),
        (["nowhere"], "nowhere"),
        ([fleet.write(), "--output-dir", fleet.file.parent], "holds a run"),
        ([fleet.file, "--output-dir", fleet.file / "x"], "cannot write"),
    ]:
        done = gpuvet("result", "outliers", *arguments)
        assert done.returncode == 2 and cause in done.stderr


def test_names_stay_text(gpuvet, fleet):
    fleet.rows[1]["node"] = "\x1b[2J{0}<b>"
    assert "\x1b[2J{0}<b>" in fleet.judge().failed
    assert "?[2J{0}<b>: GPU 2" in gpuvet("result", "outliers", fleet.file).stdout


def diagnosed(fleet, suffix=""):
    rules, baseline = f"saved/diagnosis-rules{suffix}.yaml", f"saved/baseline{suffix}.json"
    words = ["-d", fleet.write(), "-r", rules, "-b", baseline, "--output-file-format", "json", "--output-dir", "out"]
    done = fleet.gpuvet("result", "diagnosis", *words)
    assert done.returncode == 0, done.stderr
    return {row["index"] for row in json.loads((fleet.gpuvet.folder / "out/diagnosis_summary.json").read_text())}


def test_the_saved_rules_flag_the_same_nodes(fleet):
    for node, row in enumerate(fleet.rows):
        row['odd:a+b/(x) "y".z_time'] = 30 if node == 5 else 10
        row["gpu-burn/gpu_0_pass"] = int(node != 6)
    assert fleet.judge("--output-dir", "saved").failed == names_of(range(7))
    assert diagnosed(fleet) == names_of(range(7))


def test_the_saved_rules_judge_a_later_node_alone(gpuvet):
    Fleet(gpuvet, 100, heavy_tails=False).judge("--output-dir", "saved")
    later = Fleet(gpuvet, 1, seed=1, heavy_tails=False)
    assert diagnosed(later) == set()
    later.scale(0, COMPUTE, 0.92, gpu=3)
    assert diagnosed(later) == {"n000"}


def test_each_model_gets_its_own_files(fleet):
    fleet.make_older(range(20, 30))
    fleet.scale(25, COMPUTE, 0.85, gpu=1)
    fleet.judge("--output-dir", "saved")
    groups = json.loads((fleet.gpuvet.folder / "saved/groups.json").read_text())
    assert set(groups["group 2"]) == names_of(range(20, 30))
    fleet.rows = fleet.rows[20:]
    assert diagnosed(fleet, "-2") == {"n025"}


def test_nothing_is_learned_from_too_few_nodes(gpuvet):
    assert "no baseline or rules are saved" in Fleet(gpuvet, 2).judge("--output-dir", "saved").stderr
    assert not (gpuvet.folder / "saved/baseline.json").exists()


class Checks:
    """Run folders of simulated checks, each under another node's name."""

    def __init__(self, gpuvet, build_dir):
        self.gpuvet = gpuvet
        self.simulation = Simulation(gpuvet, build_dir, gpus=3)
        self.simulation.scale("launch", 1)
        self.simulation.check()
        for node in range(6):
            self.keep(f"n{node}")

    def keep(self, name):
        folder = self.gpuvet.folder / "runs" / name
        shutil.copytree(self.gpuvet.folder / "out", folder, ignore=shutil.ignore_patterns("previous-*"))
        (node,) = (folder / "nodes").iterdir()
        for file in (folder / "run.json", folder / "results-summary.jsonl"):
            file.write_text(json.dumps(json.loads(file.read_text()) | {"node": name}))
        node.rename(node.with_name(name))

    def judge_with_one_more(self, outcome):
        assert self.simulation.check().outcome == outcome
        self.keep("other")
        return judge(self.gpuvet, "runs")


@pytest.fixture
def checks(gpuvet, build_dir):
    return Checks(gpuvet, build_dir)


def test_the_better_of_checks_two_measurements_stands(checks):
    checks.simulation.scale("host_to_gpu", 0.4, gpu=2, attempt=0)
    checks.simulation.scale("tensor_burst", 0.5, gpu=1, attempt=0)
    judged = checks.judge_with_one_more(PASS)
    assert judged.outcome == PASS and len(judged.passed) == 7, judged


def test_a_test_that_check_left_out_is_no_defect(gpuvet, checks):
    checks.simulation.changes.clear()
    judged = checks.judge_with_one_more(PASS)
    assert judged.outcome == PASS and judged.the(code="left-out")["node"] == "other"
    summaries = [path.read_text().strip() for path in gpuvet.folder.glob("runs/*/results-summary.jsonl")]
    (gpuvet.folder / "all.jsonl").write_text("\n".join(summaries))
    assert judge(gpuvet, "all.jsonl").outcome == PASS


def test_a_node_that_failed_its_own_check_fails_here(checks):
    checks.simulation.machine.xid(1, 79)
    finding = checks.judge_with_one_more(FAIL).the(status="fail")
    assert (finding["node"], finding["code"], finding["device"]) == ("other", "own-verdict", checks.simulation.uuid(1))


def test_a_node_above_its_floors_may_still_be_behind_its_like(checks):
    for figure in ("memory_read", "memory_copy", "memory_triad"):
        checks.simulation.scale(figure, 0.955)
    finding = checks.judge_with_one_more(PASS).findings(status="fail")[0]
    assert (finding["node"], finding["code"]) == ("other", "slow-memory")
