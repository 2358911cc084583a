"""python/gpuvet, against the built program."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from acting import WITH_ACTOR, entry, wait_until, write_suite
from conftest import REPOSITORY
from fleeting import Fleet
from simulation import Simulation
from weighing import Scales

FORMAT_1 = Path(__file__).parent / "released" / "format-1"
CARDS = {"GeForce GTX 1080 Ti": 236185, "GeForce GTX 1080": 207575, "GeForce GTX 1060 6GB": 138051}


@pytest.fixture
def use(gpuvet, monkeypatch):
    """Gives this process the folder and variables that `gpuvet` would run with."""

    def use(env=None):
        for name, value in (gpuvet.env | (env or {})).items():
            monkeypatch.delenv(name, raising=False)
            if value is not None:
                monkeypatch.setenv(name, str(value))

    monkeypatch.chdir(gpuvet.folder)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    use(WITH_ACTOR)
    return use


def test_a_sound_machine_passes_and_leaves_no_file(api, use, gpuvet, build_dir, monkeypatch):
    use(Simulation(gpuvet, build_dir, gpus=1).environment())
    monkeypatch.setattr(tempfile, "tempdir", str(gpuvet.folder))
    before = set(gpuvet.folder.iterdir())
    results = api.check(budget=300, expect_gpus=1)
    assert (results.verdict, results.passed, bool(results), results.exit_code) == ("pass", True, True, 0)
    ((_, metrics),) = results.metrics.items()
    assert metrics["mem-bw/h2d_bw"] == 55
    assert (results.folder, set(gpuvet.folder.iterdir())) == (None, before)


def test_a_bad_gpu_is_a_false_result_that_loads_again(api, use, gpuvet, build_dir):
    simulation = Simulation(gpuvet, build_dir, gpus=1)
    simulation.set(host_to_gpu=27, link_width=8)
    use(simulation.environment())
    results = api.check(budget="5m", output_dir="-my run")
    assert (results.verdict, bool(results), results.exit_code) == ("fail", False, 1)
    worst = results.findings[0]
    assert (worst.code, worst.device, worst.value, worst.unit) == ("pcie-narrow", simulation.uuid(0), 27, "GB/s")
    loaded = api.load("-my run")
    assert (loaded.verdict, loaded.findings, loaded.metrics) == ("fail", results.findings, results.metrics)
    assert results.folder == gpuvet.folder / "-my run"


def test_a_warning_passes_unless_strict(api, use, gpuvet, build_dir):
    simulation = Simulation(gpuvet, build_dir, gpus=1)
    simulation.machine.remove_driver()
    simulation.machine.gpus.clear()
    use(simulation.environment())
    for strict in (False, True):
        results = [api.check(budget="5m", strict=strict, output_dir="out"), api.load("out")]
        assert [(one.verdict, bool(one)) for one in results] == [("warn", not strict)] * 2


def test_parameters_arrive_typed_and_as_text(api, use):
    text = "--json $(touch x) 'a b'"
    parameters = {"size": 4, "text": text, "script": ("hello", "tell", "figure", "end"), "numa": None}
    results = api.run_benchmark("act", parameters | {"tolerant_fail": True, "log_flushing": False}, output_dir="out")
    assert [metrics["act/speed"] for metrics in results.metrics.values()] == [4]
    (round_,) = json.loads(Path("out/run.json").read_text())["rounds"]
    given = round_[0]["jobs"][0]["parameters"]
    assert [given[name] for name in ("text", "tolerant_fail", "log_flushing", "numa")] == [text, True, False, None]


def test_a_crash_is_incomplete_and_has_no_figure(api, use):
    results = api.run_benchmark("act", {"script": ["hello", "crash"]})
    assert (results.verdict, bool(results), results.exit_code) == ("incomplete", False, 3)
    assert list(results.metrics.values()) == [{"act/return_code": 4}]


def test_a_suite_runs_on_a_fleet_with_overrides(api, use, gpuvet):
    fleet = Fleet(gpuvet, 2)
    write_suite(gpuvet, {"act": entry()})
    use()
    results = api.run_suite(Path("suite.yaml"), ["superbench.benchmarks.act.parameters.size=7"], hosts=fleet.names)
    assert {node: metrics["act/speed"] for node, metrics in results.metrics.items()} == {"n1": 7, "n2": 7}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda api: api.run_benchmark("akt"), "did you mean 'act'"),
        (lambda api: api.run_benchmark("act", {"size": -3}), "at least 1"),
        (lambda api: api.run_benchmark("act", options=["--dry-run"]), "not a verdict"),
        (lambda api: api.run_suite("defualt"), "did you mean 'default'"),
        (lambda api: api.check(budget="soon"), "--budget"),
        (lambda api: api.check(hosts=[]), "host"),
        (lambda api: api.check(options="--strict"), "list of words"),
        (lambda api: api.run_benchmark("act", output_dir=""), "output_dir is empty"),
        (lambda api: api.load(""), "path is empty"),
        (lambda api: api.load("absent"), "No such file"),
        (lambda api: api.load(os.devnull), "is empty"),
        (lambda api: api.load("."), "not a run folder"),
    ],
)
def test_bad_input_raises_with_the_cause(api, use, call, cause):
    with pytest.raises(api.InputError, match=cause):
        call(api)


@pytest.mark.parametrize(("program", "cause"), [("absent", "cannot start"), ("/bin/true", "no JSON document")])
def test_a_program_that_gives_no_verdict_raises(api, use, program, cause):
    use({"GPUVET_PROGRAM": program})
    with pytest.raises(api.Error, match=cause):
        api.check()


def python(code, package_folder, **options):
    """Without site-packages, so that only the standard library is there."""
    env = {name: value for name, value in os.environ.items() if name != "GPUVET_PROGRAM"}
    command = [sys.executable, "-BS", "-c", code]
    return subprocess.Popen(command, env=env | {"PYTHONPATH": str(package_folder)}, text=True, **options)


def test_the_trees_own_copy_finds_its_program_and_ctrl_c_keeps_the_results(api, use, build_dir):
    steps = ["hello", "figure", "hang"]
    code = f"import gpuvet; gpuvet.run_benchmark('act', {{'script': {steps}}}, output_dir='out')"
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    with python(restore + code, build_dir / "share/gpuvet/python", stderr=subprocess.PIPE) as process:
        wait_until(lambda: any('"figure"' in path.read_text() for path in Path().rglob("events.jsonl")))
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
    results = api.load("out")
    assert (results.verdict, [metrics["act/speed"] for metrics in results.metrics.values()]) == ("incomplete", [10])
    assert (build_dir / "share/gpuvet/python/gpuvet/py.typed").exists()


def test_the_examples_of_the_manual_run(api, use, gpuvet, build_dir):
    simulation = Simulation(gpuvet, build_dir, gpus=1)
    use(simulation.environment())
    examples = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec(examples[0].replace('"30s"', '"5m"'), names)
    assert (names["results"].verdict, names["bandwidth"]) == ("fail", 55)


@pytest.fixture
def scales(gpuvet, build_dir):
    scales = Scales(gpuvet, build_dir)
    for gpu, name in zip(scales.machine.gpus, CARDS, strict=True):
        gpu["name"] = name
    return scales


def test_get_sys_cards_gives_gpurelperfs_value_every_time(api, use, scales):
    Path("scores.json").write_text(json.dumps({"devices": [{"name": n, "score": s} for n, s in CARDS.items()]}))
    use(scales.environment())
    ratios = [1.71, 1.5, 1.0]
    for _ in range(2):
        assert api.get_sys_cards(scores="scores.json") == (ratios, list(zip(CARDS, ratios, strict=True)))


def test_get_sys_cards_warns_if_the_order_may_not_be_cudas(api, use, scales):
    Path("scores.json").write_text(json.dumps({"devices": [{"name": n, "score": s} for n, s in CARDS.items()]}))
    scales.machine.libraries.remove("cuda")
    use(scales.environment())
    with pytest.warns(RuntimeWarning, match="need not be CUDA's"):
        api.get_sys_cards(scores="scores.json")


def test_get_sys_cards_measures_the_visible_gpus_in_cudas_order(api, use, scales):
    scales.set(2, speed=0.4)
    use(scales.environment(CUDA_VISIBLE_DEVICES="2,0"))
    assert api.get_sys_cards() == ([1.0, 2.5], [("GeForce GTX 1060 6GB", 1.0), ("GeForce GTX 1080 Ti", 2.5)])


def test_get_sys_cards_never_leaves_a_gpu_out(api, use, scales):
    scales.set(1, crashes=True)
    use(scales.environment())
    with pytest.raises(api.Error, match="not every GPU has a weight") as raised:
        api.get_sys_cards(work="memory")
    assert raised.value.exit_code == 3


@pytest.mark.parametrize(
    ("name", "verdict", "node", "metric", "value"),
    [
        ("check", "fail", "vm", "mem-bw/h2d_bw:1", 27),
        ("fleet", "incomplete", "n2", "command/step_time", 1.5),
        ("interrupted", "incomplete", "vm", "command:second/return_code", 130),
        ("sweep", "pass", "vm", "blocking-inference:resnet50_sm_1g.18gb_x2/fp32_graph_sm16_x2_b8_fits", 1),
    ],
)
def test_released_folders_load(api, name, verdict, node, metric, value):
    results = api.load(FORMAT_1 / name)
    assert (results.verdict, results.metrics[node][metric], bool(results)) == (verdict, value, verdict == "pass")


def test_the_old_verdict_of_an_unfinished_run_is_no_pass(api, tmp_path):
    (tmp_path / "verdict.json").write_text(json.dumps({"format": 1, "verdict": "pass", "findings": [], "new": 1}))
    (tmp_path / "run.json").write_text(json.dumps({"format": 1, "state": "running"}))
    assert api.load(tmp_path).verdict == "incomplete"
    (tmp_path / "run.json").write_text(json.dumps({"format": 2, "state": "complete"}))
    with pytest.raises(api.InputError, match="upgrade gpuvet"):
        api.load(tmp_path)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_a_summary_is_never_judged_and_has_only_numbers(api, tmp_path, encoding, newline):
    lines = ['{"node": "a", "x/y": 1.5, "x/z": NaN, "x/w": null}', "", ' {"x/y": "2", "node": "b"} ']
    (tmp_path / "results-summary.jsonl").write_bytes(newline.join(lines).encode(encoding))
    for results in (api.load(tmp_path), api.load(tmp_path / "results-summary.jsonl")):
        assert (results.verdict, bool(results)) == (None, False)
        assert results.metrics == {"a": {"x/y": 1.5}, "b": {"x/y": 2}}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"node": "b", "x', "not valid JSON"),
        ("[]", "not a JSON object"),
        ("{}", "no node"),
        ('{"node": "a"}', "twice"),
    ],
)
def test_a_damaged_line_is_named(api, tmp_path, line, cause):
    (tmp_path / "all.jsonl").write_text('{"node": "a"}\n' + line)
    with pytest.raises(api.InputError, match=f"all.jsonl:2: .*{cause}"):
        api.load(tmp_path / "all.jsonl")
