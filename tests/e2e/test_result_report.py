"""The page of one run, as every run writes it and as `result report` does."""

import json
import xml.etree.ElementTree as ET

import pytest
from acting import entry, job_folder, read_json, run_suite
from browsing import ODD_NAME, browse, chromium  # noqa: F401
from monitoring import busy_machine
from simulation import FAIL, INCOMPLETE, PASS, Simulation

# ruff: noqa: F811


def command(*records, line="true", **keys):
    lines = "".join(json.dumps(record) + "\n" for record in records).encode().hex()
    script = f'python3 -c \'print(bytes.fromhex("{lines}").decode(), end="")\' >/dev/fd/$DATA_FD; {line}'
    return {"enable": True, "parameters": {"command": script}, **keys}


def report(gpuvet, *arguments):
    done = gpuvet("result", "report", *arguments, "--output-dir", "page", "--json")
    document = json.loads(done.stdout)
    assert done.returncode == (3 if document["problems"] else 0)
    return document["verdict"]


def test_a_passing_check_shows_each_figure_against_its_limit(gpuvet, build_dir, browse):
    checked = Simulation(gpuvet, build_dir).check()
    assert checked.outcome == PASS
    page = browse(checked.folder / "report.html")
    assert page.verdict() == "pass"
    assert page.sections()[0] == "Figures"
    (row,) = [row for row in page.export("Figures") if row["Figure"] == "memory read"]
    finding = checked.findings(check="gpu-stream/STREAM_READ_double_gpu_0_buffer_1073741824_block_512_bw")[0]
    assert [float(row[name]) for name in ("Value", "Passes at", "Limit")] == [
        3200,
        finding["expected"],
        finding["limit"],
    ]
    assert "gpu-memtest was left out" in page.section("Not checked").text_content()
    assert str(checked.run["seed"]) in page.page.locator(".facts").first.text_content()


def test_a_failing_check_opens_with_what_a_vendor_needs(gpuvet, build_dir, browse):
    simulation = Simulation(gpuvet, build_dir, gpus=8)
    simulation.set(gpu=3, host_to_gpu=27, link_width=8)
    detail = {"sm": 41, "seed": 2851735302329353, "replay": "--seed 2851735302329353"}
    simulation.report("gpu-exact", {"event": "mismatch", "message": "bad", "count": 3, "detail": detail}, gpu=6)
    assert simulation.check().outcome == FAIL
    assert report(gpuvet, "out") == "fail"

    for folder in ("out", "page"):
        page = browse(gpuvet.folder / folder / "report.html")
        assert (page.verdict(), page.sections()[0]) == ("fail", "Actions")
        narrow, wrong = page.page.locator(".card").all_text_contents()
        assert simulation.machine.gpus[3]["serial"] in narrow and "x8 of x16" in narrow and "Reseat" in narrow
        assert f"={simulation.uuid(6)} gpuvet benchmark run gpu-exact --seed 2851735302329353" in wrong
        failed = {row["Figure"]: row["Worst part"] for row in page.rows("Figures") if row["Status"] == "fail"}
        assert failed == {"host to GPU": "GPU 3", "answers, SMs covered": "GPU 6"}
    assert page.column("GPUs", "Serial") == [gpu["serial"] for gpu in simulation.machine.gpus]

    page.section("Parts").locator(".cell.fail").first.click()
    assert {(row["Metric"][:6], row["Part"]) for row in page.rows("Metrics")} == {("mem-bw", "GPU 3")}

    page.page.emulate_media(media="print")
    assert page.page.locator(".card").first.is_visible()
    assert page.page.locator("nav:visible, button:visible, input:visible").count() == 0
    assert page.page.pdf().startswith(b"%PDF")


def test_a_figure_whose_job_then_crashed_is_not_shown_as_passed(gpuvet, build_dir, browse):
    simulation = Simulation(gpuvet, build_dir)
    simulation.fault("gpu-stream", "crash after its figures", gpu=1)
    assert simulation.check().outcome == INCOMPLETE
    page = browse(gpuvet.folder / "out/report.html")
    assert page.verdict() == "incomplete"
    assert {row["Status"] for row in page.rows("Figures") if row["Figure"].startswith("memory ")} == {"error"}


def test_tables_sort_search_and_export_all_their_rows(gpuvet, browse):
    values = [(index * 7) % 40 + 0.123456 for index in range(40)]
    run_suite(gpuvet, {"command": command(*({"metric": f"m{i}", "value": value} for i, value in enumerate(values)))})
    page = browse(gpuvet.folder / "out/report.html")
    assert "Speeds were not judged" in page.page.locator(".verdict").text_content()
    assert page.column("Findings", "Status") == ["ran"]
    assert len(page.rows("Metrics")) == 15

    page.search("Metrics", "command/M")
    heading = page.section("Metrics").locator("th", has_text="Value")
    heading.click()
    assert [float(row["Value"]) for row in page.export("Metrics")] == sorted(values)
    heading.press("Enter")
    assert page.column("Metrics", "Value")[:2] == ["39.12", "38.12"]
    page.section("Metrics").get_by_role("button", name="Show all").click()
    assert len(page.rows("Metrics")) == 40
    page.search("Metrics", "m39")
    assert page.column("Metrics", "Metric") == ["command/m39"]


def test_sweeps_matrices_samples_and_the_score_are_drawn(gpuvet, browse):
    sweep = [{"metric": f"copy_{2**power}_bw", "value": power, "unit": "GB/s"} for power in range(10, 20)]
    links = [
        {"metric": f"gpu{i}_to_gpu{j}_bw", "value": 50 if (i, j) == (2, 0) else 100}
        for i in range(3)
        for j in range(3)
        if i != j
    ]
    rates = [{"task": "train", "rate": rate, "units": "items/s"} for rate in (98, 99, 100, 101, 102)]
    suite = {"command:sweep": command(*sweep, *links), "command:train": command(*rates, weight=1)}
    assert run_suite(gpuvet, suite).returncode == 0
    page = browse(gpuvet.folder / "out/report.html")
    assert page.charts("Curves") == ["command:sweep/copy_*_bw (GB/s)"]
    assert [list(row.values()) for row in page.rows("Peer copies")][2] == ["2", "50", "100", "\N{EN DASH}"]
    assert page.section("Peer copies").locator(".shade3").all_text_contents() == ["50"]
    assert page.charts("Distributions") == ["command:train/rate (items/s)"]
    score = json.loads(gpuvet("result", "score", "out", "--json").stdout)["score"]
    assert f"Score{score:.2f}" in page.section("Score").locator(".facts").text_content()


def test_the_monitor_gives_time_lines_with_the_benchmarks_marked(gpuvet, build_dir, browse):
    suite = {f"command:{name}": command(line="sleep 0.4") for name in ("first", "second")}
    monitor = "superbench.monitor={enable: true, sample_interval: 0.05}"
    run_suite(gpuvet, suite, "-C", monitor, env=busy_machine(gpuvet.folder, build_dir).environment())
    page = browse(gpuvet.folder / "out/report.html")
    wanted = {"RAM (%)", "GPU load (%)", "GPU memory (%)", "GPU temperature (°C)", "GPU power (W)"}
    assert wanted <= set(page.charts("Time lines"))
    assert page.section("Time lines").locator("svg").first.locator(".phase").all_text_contents() == list(suite)

    assert report(gpuvet, "out", "--plots", "plots") == "pass"
    titles = [ET.parse(file).findtext("{*}title") for file in (gpuvet.folder / "plots").iterdir()]
    assert sorted(titles) == sorted(page.charts("Time lines"))


def test_names_stay_text_in_the_page_its_exports_and_its_plots(gpuvet, browse):
    run_suite(gpuvet, {"act": entry()})
    events = job_folder(gpuvet) / "events.jsonl"
    figures = [
        {"event": "figure", "metric": f"{ODD_NAME}_{size}", "value": -size, "unit": ODD_NAME} for size in (1, 2, 3)
    ]
    fault = {"event": "mismatch", "message": ODD_NAME, "count": 1, "detail": {ODD_NAME: ODD_NAME}}
    first, *rest = events.read_text().splitlines()
    events.write_text("\n".join([first, *map(json.dumps, [*figures, fault]), *rest, ""]))

    assert report(gpuvet, "out", "--plots", "plots") == "fail"
    page = browse(gpuvet.folder / "page/report.html")
    assert page.page.locator("img").count() == 0
    assert page.page.locator(".card").text_content().count(ODD_NAME) == 3
    row = page.export("Metrics")[0]
    assert (row["Metric"], row["Unit"], row["Value"]) == (f"act/{ODD_NAME}_1", f"'{ODD_NAME}", "-1")
    (plot,) = (gpuvet.folder / "plots").iterdir()
    assert ODD_NAME in ET.parse(plot).findtext("{*}title")


@pytest.mark.parametrize(
    "words", [["exec", "-c", "suite.yaml"], ["benchmark", "run", "act", "--script", "hello", "figure", "end"]]
)
def test_every_kind_of_run_writes_a_page_and_moves_the_earlier_one_aside(gpuvet, words):
    run_suite(gpuvet, {"act": entry()})
    earlier = (gpuvet.folder / "out/report.html").read_text()
    assert gpuvet(*words, "--output-dir", "out").returncode == 0
    assert (gpuvet.folder / "out/previous-1/report.html").read_text() == earlier
    assert str(read_json(gpuvet, "run.json")["seed"]) in (gpuvet.folder / "out/report.html").read_text()
    assert report(gpuvet, "out") == "pass"


def test_resuming_builds_the_page_again(gpuvet):
    run_suite(gpuvet, {"act": entry()})
    (gpuvet.folder / "out/report.html").write_text("stale")
    assert gpuvet("run", "--resume", "out").returncode == 0
    assert "act/speed" in (gpuvet.folder / "out/report.html").read_text()


def test_a_drill_has_no_page(gpuvet, build_dir):
    simulation = Simulation(gpuvet, build_dir)
    simulation.check()
    gpuvet("check", "--drill", "--output-dir", "out", env=simulation.environment())
    assert (gpuvet.folder / "out/drill.json").exists()
    assert not (gpuvet.folder / "out/report.html").exists()
    done = gpuvet("result", "report", "out")
    assert done.returncode == 2 and "drill" in done.stderr


def test_a_page_that_cannot_be_written_does_not_cost_the_verdict(gpuvet):
    done = run_suite(gpuvet, {"command": command(line="mkdir -p out/report.html/taken")}, "--json")
    assert (json.loads(done.stdout)["verdict"], done.returncode) == PASS
    assert "the report was not written" in done.stderr
    assert read_json(gpuvet, "run.json")["state"] == "complete"


def test_a_run_that_was_killed_has_not_passed(gpuvet):
    run_suite(gpuvet, {"act": entry()})
    (gpuvet.folder / "out/run.json").write_text(json.dumps(read_json(gpuvet, "run.json") | {"state": "running"}))
    assert report(gpuvet, "out") == "incomplete"
    assert "the run was killed" in (gpuvet.folder / "page/report.html").read_text()


def test_a_failure_stands_when_its_event_is_lost(gpuvet):
    assert run_suite(gpuvet, {"act": entry("hello event=mismatch figure end")}).returncode == 1
    events = job_folder(gpuvet) / "events.jsonl"
    events.write_text("".join(line for line in events.read_text().splitlines(True) if "mismatch" not in line))
    assert report(gpuvet, "out") == "fail"


@pytest.mark.parametrize("name", ["run.json", "nodes/*/inventory.json", "nodes/*/benchmarks/act/rank0/events.jsonl"])
def test_a_damaged_run_has_not_passed(gpuvet, name):
    run_suite(gpuvet, {"act": entry()})
    (file,) = (gpuvet.folder / "out").glob(name)
    file.write_text(file.read_text()[:50])
    assert report(gpuvet, "out") == "incomplete"


def test_the_page_goes_to_a_dated_folder_unless_told(gpuvet):
    run_suite(gpuvet, {"act": entry()})
    (file,) = gpuvet("result", "report", "out").stdout.splitlines()
    assert [gpuvet.folder / file] == list(gpuvet.folder.glob("outputs/*/report.html"))
    assert gpuvet("result", "report", "out", "--output-file", "a/b.html").returncode == 0
    assert "act/speed" in (gpuvet.folder / "a/b.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a run folder"),
        (["nowhere"], "cannot read nowhere"),
        (["out/nodes/../hostfile"], "hostfile:1"),
        (["out", "--output-file", "out/run.json"], "is no .html file"),
        (["out", "--output-file", "a.html", "--output-dir", "b"], "not both"),
        (["out", "--plots", ""], "--plots is empty"),
        (["out", "--plots", "out/hostfile/plots"], "cannot write the report"),
    ],
)
def test_bad_usage_is_named_and_writes_nothing(gpuvet, words, message):
    run_suite(gpuvet, {"act": entry()})
    done = gpuvet("result", "report", *words)
    assert done.returncode == 2 and message in done.stderr
    assert not (gpuvet.folder / "outputs").exists()
