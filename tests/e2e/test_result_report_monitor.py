"""Plots of a monitor's files, and the page of milabench's folders."""

import json
import re
from datetime import datetime, timedelta

import pytest
from browsing import browse, chromium  # noqa: F401
from monitoring import busy_machine

# ruff: noqa: F811

HEADINGS = ["Timestamp", "RAM_Usage (%)", "CPU_Usage (%)"]
HEADINGS += [f"GPU{gpu}_{name}" for gpu in (0, 1) for name in ("Usage (%)", "Memory_Usage (%)", "Temperature (C)")]
# Over a midnight at which 01/02 could be either day.
TIMES = [datetime(2024, 2, 1, 23, 59) + timedelta(seconds=10 * row) for row in range(12)]


def table(time="%Y-%m-%d %H:%M:%S.000", separator=",", cell="{:.1f}".format, order=list):
    stamp = time if callable(time) else lambda moment: moment.strftime(time)
    rows = [[stamp(at), *(cell(row * column + 0.5) for column in range(1, 9))] for row, at in enumerate(TIMES)]
    return "".join(separator.join(row) + "\n" for row in [HEADINGS, *order(rows)])


def plot(gpuvet, content, name="monitor.csv"):
    (gpuvet.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return gpuvet("result", "report", name, "--plots", "plots", "--output-dir", ".", "--json")


def lines(gpuvet, done):
    """The paths that each plot draws."""
    files = json.loads(done.stdout)["plots"]
    return {file: re.findall(r' d="([^"]*)"', (gpuvet.folder / file).read_text()) for file in files}


def comma(value):
    return f"{value:.1f}".replace(".", ",")


def test_a_csv_is_plotted_and_not_judged(gpuvet, browse):
    done = plot(gpuvet, table())
    assert (json.loads(done.stdout)["verdict"], done.returncode) == (None, 0)
    names = ("cpu-load", "ram", "gpu-load", "gpu-memory", "gpu-temperature")
    assert list(lines(gpuvet, done)) == [f"plots/monitor-{name}.svg" for name in names]
    page = browse(gpuvet.folder / "report.html")
    assert page.verdict() == "not judged"
    plotted = browse(gpuvet.folder / "plots/monitor-gpu-temperature.svg").page
    assert plotted.locator(".series > title").all_text_contents() == ["GPU 0", "GPU 1"]
    assert {"23:59:00", "00:00:00 +1d"} <= set(plotted.locator("text").all_text_contents())
    # GPU 1 rises by 8 degrees a row, and GPU 0 by 5.
    first, second = (
        series.locator("path").first.evaluate("p => p.getBBox().height") for series in plotted.locator(".series").all()
    )
    assert second / first == pytest.approx(8 / 5, rel=0.01)


SAVED = {
    "bom and crlf": "\ufeff" + table().replace("\n", "\r\n"),
    "utf-16 with tabs": table(separator="\t").encode("utf-16"),
    "german": table("%d.%m.%Y %H:%M:%S", ";", comma),
    "quoted commas": table(cell=lambda value: f'"{comma(value)}"'),
    "american": table("%m/%d/%Y %I:%M:%S %p"),
    "british": table("%d/%m/%y %H:%M:%S"),
    "minutes only": table("%m/%d/%Y %H:%M"),
    "no hours": table("%M:%S.0"),
    "no dates": table("%H:%M:%S"),
    "iso": table("%Y-%m-%dT%H:%M:%SZ"),
    "percent signs": table(cell=" {} %".format),
    "titles and empty rows": "sep=,\nMy run,,\n\n" + table().replace("\n", "\n,,,\n").rstrip(",\n"),
    "newest first": table(order=reversed),
    "day numbers": table(lambda at: f"{(at - datetime(1899, 12, 30)) / timedelta(days=1):.10f}"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_csv_as_spreadsheets_save_it_gives_the_same_lines(gpuvet, form):
    clean = lines(gpuvet, plot(gpuvet, table()))
    done = plot(gpuvet, SAVED[form])
    assert done.returncode == 0, done.stderr
    assert lines(gpuvet, done) == clean


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2024-02-02 00:01:00,1,2", "the row is cut off"),
        ("soon,1,2,3,4,5,6,7,8", "'soon' is not a time"),
        ("2024-02-31 00:01:00,1,2,3,4,5,6,7,8", "there is no day"),
        ("2024-02-02 00:01:00,1,hot,3,4,5,6,7,8", "CPU_Usage (%) is 'hot'"),
        ("2024-02-02 00:01:00,1,5,2,5,3,5,4,5,5,5,6,5,7,5,8,5", "the row has more cells than"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_is_plotted(gpuvet, row, message):
    done = plot(gpuvet, table() + row)
    assert done.returncode == 3
    assert f"monitor.csv:14: {message}" in done.stderr
    assert "monitor.csv:14" in (gpuvet.folder / "report.html").read_text()
    assert len(lines(gpuvet, done)) == 5


@pytest.mark.parametrize(
    ("content", "message"), [("", "is empty"), ("a,b\n1,2\n", "not a monitor CSV"), (",".join(HEADINGS), "no readings")]
)
def test_a_file_with_nothing_to_plot_is_refused(gpuvet, content, message):
    done = plot(gpuvet, content)
    assert done.returncode == 2 and message in done.stderr and "monitor.csv" in done.stderr


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_what_the_monitor_writes_is_plotted(gpuvet, build_dir, kind):
    env = busy_machine(gpuvet.folder, build_dir).environment()
    gpuvet("node", "monitor", "--interval", "0.05", "--duration", "0.5", "--format", kind, "--output-dir", "m", env=env)
    done = gpuvet("result", "report", "m", "--plots", "plots", "--json")
    assert done.returncode == 0, done.stderr
    assert "plots/monitor-gpu-temperature.svg" in json.loads(done.stdout)["plots"]


def test_superbench_rows_are_plotted(gpuvet):
    rows = [{"time": f"{at}", "cpu_usage": 250.0, "gpu_usage:0": 90, "gpu_power:0": float("nan")} for at in TIMES]
    done = plot(gpuvet, "".join(json.dumps(row) + "\n" for row in rows), "load.jsonl")
    assert list(lines(gpuvet, done)) == ["plots/load-cpu-load.svg", "plots/load-gpu-load.svg"]


def test_a_sweep_folder_gives_plots_for_each_case_that_can_be_read(gpuvet):
    for name, content in (("llm", table()), ("vision", table()), ("language", "")):
        (gpuvet.folder / f"{name}_monitor.csv").write_text(content)
    done = gpuvet("result", "report", ".", "--plots", "plots", "--json")
    assert done.returncode == 3 and "language_monitor.csv: the file is empty" in done.stderr
    assert {file.partition("_")[0] for file in lines(gpuvet, done)} == {"plots/llm", "plots/vision"}


@pytest.mark.needs_shared
def test_a_milabench_folder_gives_its_score_table(gpuvet, shared_dir, browse):
    folder = min(file.parent for file in (shared_dir / "compat/milabench").rglob("*.data"))
    scored = gpuvet("result", "score", folder, "--json")
    assert gpuvet("result", "report", folder, "--output-dir", ".").returncode == scored.returncode
    rows = browse(gpuvet.folder / "report.html").export("Score")
    expected = json.loads(scored.stdout)["benchmarks"]
    assert {row["Benchmark"]: int(row["fail"]) for row in rows} == {name: row["fail"] for name, row in expected.items()}
