"""The files that `gpuvet result diagnosis` writes, each read back with a real reader."""

import json
import resource
import subprocess

import pytest
from rule_files import (
    ODD_NAMES,
    column,
    page_of,
    rule,
    values_of,
    workbook_of,
    write_baseline,
    write_results,
    write_rules,
)

NODES = {
    "good": {"a/bw": 100.123, "a/heat": 40.456, "a/code": 0},
    "slow": {"a/bw": 87.654, "a/heat": 50.567, "a/code": 0},
    "hot": {"a/bw": 99.9, "a/heat": 95.678},
}
RULES = {
    "wide": rule("a/bw", "lambda x:x<=-0.5 or x>=0.5", categories="Wide"),
    "slow": rule("a/bw"),
    "hot": rule("a/heat", "lambda x:x>=90", "value", "Hot"),
    "code": rule("a/code", "lambda x:x!=0", "value", "Code"),
}


def report(gpuvet, kind, *more, nodes=NODES, rules=RULES):
    folder = gpuvet.folder
    files = ["-d", write_results(folder, nodes), "-r", write_rules(folder, rules)]
    files += ["-b", write_baseline(folder, {"a": 100})]
    done = gpuvet("result", "diagnosis", *files, "--output-file-format", kind, "--output-dir", kind, *more)
    assert done.returncode == 0, done.stderr
    [file] = (folder / kind).iterdir()
    return file


@pytest.mark.parametrize("kind", ["md", "html"])
def test_ratios_are_percentages_and_raw_values_are_plain(gpuvet, kind):
    def cells(*more):
        return [[row[0], *row[-3:]] for row in page_of(report(gpuvet, kind, *more)).rows]

    assert cells() == [
        ["index", "a/bw", "a/code", "a/heat"],
        ["slow", "-12.35%", "0", "50.57"],
        ["hot", "-0.1%", "N/A", "95.68"],
    ]
    assert cells("--decimal-place-value", 0)[1] == ["slow", f"{(87.654 - 100) / 100 * 100}%", "0", "50.567"]
    assert cells("--output-all")[2] == ["slow", "87.654", "50.57", "0"]


def test_with_no_defect_reports_are_empty_and_verdicts_come_last(gpuvet):
    nodes = {"good": NODES["good"]}
    texts = [report(gpuvet, kind, nodes=nodes).read_text() for kind in ("md", "html", "jsonl", "json")]
    assert texts == ["", "", "", "[]"]
    assert page_of(report(gpuvet, "md", "--output-all", nodes=nodes)).rows == [
        ["index", "a/bw", "a/heat", "a/code", "Accept", "Number Of Issues", "Category", "Defective Details"],
        ["good", "100.123", "40.46", "0", "True", "0", "N/A", "N/A"],
    ]


def test_json_stays_json_whatever_the_values_and_names(gpuvet):
    nodes = {"n": {"a/bw": float("inf"), "a/heat": 1 / 3, "a/code": 1e300, "index": 7}}
    [row] = json.loads(report(gpuvet, "json", "--output-all", nodes=nodes).read_text(), parse_constant=pytest.fail)
    assert [row[key] for key in ("index", "metric/index", "a/bw", "a/heat", "a/code")] == [
        *("n", 7, "inf", 0.3333333333, 1e300)
    ]


def test_the_default_is_a_workbook_in_a_dated_folder_with_violations_in_red(gpuvet):
    report(gpuvet, "xlsx")
    done = gpuvet("result", "diagnosis", "-d=results.jsonl", "--rule-file=rules.yaml", "-b", "baseline.json")
    assert done.returncode == 0, done.stderr
    [file] = gpuvet.folder.glob("outputs/*/*")
    book = workbook_of(file)
    assert (file.name, book.sheetnames) == ("diagnosis_summary.xlsx", ["Raw Data", "Not Accept"])
    assert values_of(book["Raw Data"]) == [
        [None, "a/bw", "a/heat", "a/code"],
        ["good", 100.123, 40.456, 0],
        ["slow", 87.654, 50.567, 0],
        ["hot", 99.9, 95.678, None],
    ]
    sheet = book["Not Accept"]
    assert [row[:2] + row[3:] for row in values_of(sheet)] == [
        [None, "Category", "a/bw", "a/code", "a/heat"],
        ["slow", "Slow", pytest.approx(-0.12346), 0, 50.567],
        ["hot", "FailedTest,Hot", pytest.approx(-0.001), "N/A", 95.678],
    ]
    assert [sheet[name].number_format for name in ("D2", "D3", "F3")] == ["0.00%", "0.00%", "General"]
    assert [cell.coordinate for row in sheet.iter_rows() for cell in row if cell.fill.patternType] == ["D2", "F3"]


def test_a_workbook_keeps_within_excels_limits(gpuvet):
    nodes = {"n": {f"a/bw{i}": 1 for i in range(16_400)}}
    book = workbook_of(report(gpuvet, "excel", nodes=nodes, rules={"slow": rule("a/bw")}))
    assert book.sheetnames == ["Raw Data", "Raw Data 2", "Not Accept", "Not Accept 2"]
    assert [name for sheet in book.worksheets[:2] for name in values_of(sheet)[0][1:]] == list(nodes["n"])
    details = book["Not Accept"]["C2"].value
    assert book["Raw Data 2"]["A2"].value == "n" and details.endswith("...") and len(details) < 32_767


@pytest.mark.parametrize("kind", ["md", "html", "excel", "json"])
@pytest.mark.parametrize("names", [ODD_NAMES, [name for name in ODD_NAMES if not set(name) & set("*\\")]])
def test_names_stay_text(gpuvet, kind, names):
    metrics = sorted(f"a/{name}" for name in names)
    nodes = {name: dict.fromkeys(metrics, 1) for name in names}
    file = report(gpuvet, kind, nodes=nodes, rules={"r": rule("a/", "lambda x:x>0", "value", "<i>=A1|")})
    if kind == "json":
        objects = json.loads(file.read_text(encoding="utf-8"))
        rows = [list(objects[0]), *(list(one.values()) for one in objects)]
    else:
        rows = values_of(workbook_of(file)["Not Accept"]) if kind == "excel" else page_of(file).rows
    details = ",".join(f"{metric}(VAL: 1.0000 Rule:lambda x:x>0)" for metric in metrics)
    assert rows[0][3:] == metrics
    assert [row[:3] for row in rows[1:]] == [[name, "<i>=A1|", details] for name in names]


def test_line_ends_in_names_and_criteria_do_not_break_a_markdown_table(gpuvet):
    nodes = {"a\n# b": column("a/x", 1)["n0"]}
    file = report(gpuvet, "md", nodes=nodes, rules={"r": rule("a/x", "lambda x:\n x>0\n", "value")})
    assert page_of(file).rows[1] == ["a # b", "Slow", "a/x(VAL: 1.0000 Rule:lambda x:  x>0 )", "1"]


@pytest.mark.parametrize("kind", ["excel", "json"])
def test_a_report_that_does_not_fit_leaves_the_earlier_one_whole(gpuvet, kind):
    nodes = {f"n{i}": {f"a/bw{j}": 100 for j in range(100)} for i in range(100)}
    file = report(gpuvet, kind, "--output-all", nodes=nodes)
    earlier = file.read_bytes()
    words = "result diagnosis -d results.jsonl -r rules.yaml -b baseline.json --output-all --output-file-format"
    # Room for the packed workbook, but not for its sheets before they are packed.
    done = subprocess.run(
        [gpuvet.program, *words.split(), kind, "--output-dir", kind],
        cwd=gpuvet.folder,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 3 and "File too large" in done.stderr
    assert list(file.parent.iterdir()) == [file] and file.read_bytes() == earlier
