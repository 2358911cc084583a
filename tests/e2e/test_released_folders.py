"""Run folders that a released gpuvet wrote. Every later version must open them whole."""

import json
import shutil
from pathlib import Path

import pytest

FORMAT_1 = Path(__file__).parent / "released" / "format-1"
VERDICTS = {"check": "fail", "fleet": "incomplete", "interrupted": "incomplete", "sweep": "pass"}
DERIVED = ("verdict.json", "report.html", "results-summary.json*", "results.json", "sweep.*", "bad-nodes.txt")


def copied(gpuvet, name, without=()):
    shutil.copytree(FORMAT_1 / name, gpuvet.folder / name, ignore=shutil.ignore_patterns(*without))
    return gpuvet.folder / name


def summary_rows(folder):
    return [json.loads(line) for line in (folder / "results-summary.jsonl").read_text().splitlines()]


def test_every_folder_is_tested():
    assert {folder.name for folder in FORMAT_1.iterdir()} == VERDICTS.keys()


@pytest.mark.parametrize("without", [(), DERIVED], ids=["whole", "only what was recorded"])
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("check", ["1650000000001", "x8 of x16", "27.00"]),
        ("fleet", ["n3", "No route to host", "step_time"]),
        ("interrupted", ["command:second", "signal 2", "step_time"]),
        ("sweep", ["NVIDIA H200", "resnet50", "1g.18gb"]),
    ],
)
def test_it_is_judged_again_as_it_was_then(gpuvet, name, shown, without):
    folder = copied(gpuvet, name, without)
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    done = gpuvet("result", "report", folder, "--output-file", "page.html", "--json")
    document = json.loads(done.stdout)
    assert (document.get("verdict"), document.get("problems")) == (VERDICTS[name], []), done.stdout
    page = (gpuvet.folder / "page.html").read_text()
    assert [text for text in shown if text not in page] == []
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("name", VERDICTS)
def test_every_value_of_its_summary_is_read(gpuvet, name):
    folder = copied(gpuvet, name)
    values = {}
    for row in summary_rows(folder):
        for metric in row.keys() - {"node"}:
            values.setdefault(metric, []).append(row[metric])
    patterns = sorted({metric.partition("/")[0] + "/.*" for metric in values})
    rule = {"statistics": ["mean"], "categories": "all", "metrics": patterns}
    (gpuvet.folder / "rules.yaml").write_text(json.dumps({"superbench": {"rules": {"all": rule}}}))
    arguments = ["-d", folder, "-sr", "rules.yaml", "--decimal-place-value", 9, "--output-dir", "out"]
    done = gpuvet("result", "generate-baseline", *arguments)
    baseline = json.loads((gpuvet.folder / "out/baseline.json").read_text())
    assert values.keys() <= baseline.keys(), done.stderr
    for metric, found in values.items():
        assert min(found) - 1e-6 <= baseline[metric] <= max(found) + 1e-6, metric


def test_an_interrupted_run_is_finished_and_keeps_its_figures(gpuvet):
    folder = copied(gpuvet, "interrupted", without=DERIVED)
    (gpuvet.folder / "go").touch()
    done = gpuvet("run", "--resume", folder, "--json")
    assert (done.returncode, json.loads(done.stdout).get("verdict")) == (0, "pass"), done.stdout + done.stderr
    (then,), (now,) = summary_rows(FORMAT_1 / "interrupted"), summary_rows(folder)
    kept = {name: value for name, value in then.items() if name.startswith("command:first/")}
    assert len(kept) == 6
    assert kept.items() <= now.items()
    assert (now["command:second/step_time"], now["command:second/return_code"]) == (2.5, 0)


def test_a_check_can_be_compared_and_weighed(gpuvet):
    folder = copied(gpuvet, "check")
    compared = gpuvet("result", "compare", FORMAT_1 / "check", folder, "--fail-on-regression", 1, "--json")
    assert (compared.returncode, "h2d_bw" in compared.stdout) == (0, True), compared.stdout
    devices = json.loads(gpuvet("node", "weights", folder, "--for", "memory", "--json").stdout)["devices"]
    assert devices[0]["speed"] == 3073
