"""`gpuvet result score` on milabench's run folders and tables."""

import json
import math
import shutil

import pytest


def event(kind, data=None):
    return {"event": kind, "data": data, "pipe": None}


def record(**fields):
    return event("data", {"task": "train", **fields})


def process(name="net", device=0, rates=(10, 20, 30), *, extra=(), code=0, **config):
    """The events of one process. With `code=None` it never ends."""
    config = {"name": name, "tag": [name, f"D{device}"], "weight": 1, "device": device} | config
    events = [event("config", config), event("start", {"time": 100.5}), *(record(rate=rate) for rate in rates), *extra]
    return events + ([] if code is None else [event("end", {"time": 160.25, "return_code": code})])


def text_of(events):
    return "".join(json.dumps(one) + "\n" for one in events)


def write_run(gpuvet, *processes, folder="run"):
    (gpuvet.folder / folder).mkdir(parents=True, exist_ok=True)
    for index, events in enumerate(processes):
        (gpuvet.folder / folder / f"p{index}.data").write_text(text_of(events))
    return gpuvet.folder / folder


def score(gpuvet, *arguments):
    done = gpuvet("result", "score", *arguments, "--json")
    return done.returncode, json.loads(done.stdout)


def close(expected):
    return None if expected is None else pytest.approx(expected, rel=1e-9)


@pytest.mark.needs_shared
@pytest.mark.parametrize(("machine", "formula"), [("a100x8", "classic"), ("l40sx4", "classic"), ("l40sx4", "current")])
def test_real_runs_give_what_milabench_gives(gpuvet, shared_dir, machine, formula):
    folder = shared_dir / "compat" / "milabench" / machine
    whole = json.loads((folder / "expected.json").read_text())
    expected = whole["v0.0.10" if formula == "classic" else "current"]
    code, table = score(gpuvet, folder, "--formula", formula)
    assert (code, table["verdict"], table["problems"]) == (
        0,
        expected["verdict"].lower(),
        [],
    )
    assert (table["score"], table["failure_rate"]) == (close(expected["score"]), close(expected["failure_rate"]))
    assert set(table["benchmarks"]) == set(expected["benchmarks"])
    for name, row in expected["benchmarks"].items():
        assert {key: table["benchmarks"][name][key] for key in row} == {key: close(row[key]) for key in row}, name
    assert set(table["skipped"]) == set(whole["skipped_weights"])

    (gpuvet.folder / "weights.json").write_text(json.dumps(whole["skipped_weights"]))
    _, counted = score(gpuvet, folder, "--formula", formula, "--config", "weights.json")
    assert counted["score"] == close(expected["score_counting_skipped"])


@pytest.mark.needs_shared
def test_the_published_table_gives_the_published_score(gpuvet, shared_dir):
    table = shared_dir / "compat" / "milabench" / "published-table.csv"
    expected = json.loads(table.with_suffix(".expected.json").read_text())
    assert score(gpuvet, table)[1]["score"] == close(expected["v0.0.10"]["score"])
    assert score(gpuvet, table, "--formula", "current")[1]["score"] == close(expected["current"]["score"])
    assert "205.26" in gpuvet("result", "score", table).stdout


def test_the_report_has_milabenchs_columns_and_lists_what_was_skipped(gpuvet):
    def gpus(used, load=0.9):
        return record(gpudata={"0": {"memory": [used, 80000], "load": load}, "7": {"memory": [70000, 8e4], "load": 1}})

    run = write_run(gpuvet, process(extra=[gpus(5000), gpus(9000, load=0)]), process(device="1", rates=[40, 60]))
    (run / "big.data").write_text(text_of([event("message", {"message": "Skip big because nodes >= 2"})]))
    done = gpuvet("result", "score", "--runs", run)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 0, done.stderr
    assert lines[:2] == [
        "bench fail n perf sem% std% peak_memory score weight",
        "net 0 2 30.00 15.7% 27.2% 5000 70.00 1.00",
    ]
    assert "big: Skip big because nodes >= 2" in lines
    assert lines[-2:] == ["Failure rate: 0.00% (PASS)", "Score: 70.00 (classic formula)"]
    assert score(gpuvet, run, "--formula", "current")[1]["score"] == close(71)


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"code": None}, "p1.data:5: it never ended"),
        ({"code": None, "extra": [event("stop")]}, "p1.data:6: it never ended"),
        ({"extra": [record(loss=math.nan)]}, "p1.data:6: the loss is NaN"),
        ({"extra": [record(loss="NaN"), event("stop")], "code": -15}, "p1.data:6: the loss is NaN"),
        ({"extra": [event("data", {"loss": -math.inf})]}, "p1.data:6: the loss is infinite"),
        ({"extra": [record(rate=math.inf)]}, "p1.data:6: a rate is NaN"),
        ({"extra": [event("error", {"type": "E", "message": 'NaN "x"'})], "code": 1}, 'return code 1 (E: NaN "x")'),
    ],
)
def test_a_process_that_went_wrong_fails_and_costs_its_share(gpuvet, how, cause):
    code, table = score(gpuvet, write_run(gpuvet, process(), process(device=1, **how)))
    row = table["benchmarks"]["net"]
    assert (code, table["verdict"], table["failure_rate"], row["fail"], row["n"], row["score"]) == (
        3 if "never ended" in cause else 0,
        "fail",
        0.5,
        1,
        2,
        20,
    )
    assert cause in row["failures"][0]


def test_a_stop_excuses_the_return_code(gpuvet):
    assert score(gpuvet, write_run(gpuvet, process(extra=[event("stop")], code=-15)))[0] == 0


def test_a_benchmark_without_rates_is_null_and_keeps_its_weight(gpuvet):
    code, table = score(gpuvet, write_run(gpuvet, process(rates=[16]), process("idle", rates=[])))
    row = table["benchmarks"]["idle"]
    assert (code, table["score"], row["fail"], row["perf"], row["score"]) == (0, close(4), 1, None, None)


@pytest.mark.parametrize("how", [{"rates": [], "extra": [event("stop")]}, {"rates": [0, 0]}])
def test_a_success_that_did_no_work_does_not_pass(gpuvet, how):
    code, table = score(gpuvet, write_run(gpuvet, process(**how)))
    assert code == 3
    assert "no rate above zero" in table["problems"][0]


def test_only_the_current_formula_excuses_a_remote_worker(gpuvet):
    run = write_run(gpuvet, process(device=None), process(device=None, rates=[], tag=["net", "node1", "nolog"]))
    assert [score(gpuvet, run, "--formula", formula)[1]["verdict"] for formula in ("classic", "current")] == [
        "fail",
        "pass",
    ]


def test_one_failure_in_a_hundred_passes_unless_its_file_is_cut_off(gpuvet):
    sound = [process(device=device) for device in range(99)]
    assert score(gpuvet, write_run(gpuvet, *sound, process(device=99, code=1)))[1]["verdict"] == "pass"
    assert score(gpuvet, write_run(gpuvet, *sound, process(device=99, code=None)))[0] == 3


def test_runs_are_pooled_by_benchmark_and_device(gpuvet):
    first = write_run(gpuvet, process(rates=[10]), folder="runs/a")
    second = write_run(gpuvet, process(rates=[30], weight=2), folder="runs/b")
    code, table = score(gpuvet, "runs")
    assert (code, table["benchmarks"]["net"]["n"], table["score"]) == (0, 2, close(20))
    assert "different weights" in table["notes"][0]
    assert score(gpuvet, second, first / "p0.data") == (code, table)


def rewritten(text, **options):
    return "".join(json.dumps(json.loads(line, **options), sort_keys=True) + "\n" for line in text.splitlines())


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf and blank lines": lambda text: text.replace("\n", "\r\n\r\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "other order": lambda text: rewritten(text).encode(),
    "whole numbers with a point": lambda text: rewritten(text, parse_int=float).encode(),
    "numbers in quotes": lambda text: rewritten(text, parse_int=str, parse_float=str, parse_constant=str).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_give_the_same_table(gpuvet, way):
    sample = record(gpudata={"0": {"memory": [900, 1000], "load": 0.5, "power": math.nan}})
    run = write_run(gpuvet, process("né", extra=[sample]), process("né", 1, [5.5]))
    clean = score(gpuvet, run)
    for file in run.iterdir():
        file.write_bytes(SAVED[way](file.read_text()))
    assert score(gpuvet, run) == clean
    assert (clean[0], clean[1]["benchmarks"]["né"]["peak_memory"]) == (0, 900)


OTHER = text_of(process("other"))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "bad.data:1: the file is empty"),
        (OTHER[:-20], "bad.data:6: the line is cut off"),
        (OTHER + OTHER, "bad.data:7: a second 'config' event"),
        (OTHER.split("\n", 1)[1], "bad.data:5: the file has no 'config' event"),
        (OTHER.replace('"rate": 20', '"rate": "2,0"'), "bad.data:4: the rate is not a number"),
        (OTHER.replace('"weight": 1', '"weight": -1'), "bad.data:1: the weight must be"),
        (OTHER + "[" * 100000, "bad.data:7: the line is nested too deep"),
        (OTHER + "[1]", "bad.data:7: the line is not one of milabench's events"),
        (text_of(process()), "p0.data:1: it repeats run/bad.data:1"),
    ],
    ids=range(9),
)
def test_damage_is_named_and_never_passes_while_the_rest_is_scored(gpuvet, text, problem):
    (write_run(gpuvet, process()) / "bad.data").write_text(text)
    done = gpuvet("result", "score", "run", "--json", "--only-show-errors")
    table = json.loads(done.stdout)
    assert done.returncode == 3
    assert problem in done.stderr
    assert (table["benchmarks"]["net"]["n"], table["benchmarks"]["net"]["score"]) == (1, 20)


def test_a_copy_of_a_run_is_not_a_second_run(gpuvet):
    shutil.copytree(write_run(gpuvet, process()), gpuvet.folder / "copy")
    code, table = score(gpuvet, "run", "copy")
    assert (code, table["benchmarks"]["net"]["n"]) == (3, 1)


def test_a_run_in_which_all_was_skipped_does_not_pass(gpuvet):
    code, table = score(gpuvet, write_run(gpuvet, [event("message", {"message": "Skip"})]))
    assert (code, table["score"], table["failure_rate"], list(table["skipped"])) == (3, None, None, ["p0"])


def test_a_config_gives_weights_through_includes_and_parents(gpuvet):
    run = write_run(gpuvet, process(rates=[64]), process("off", rates=[1], weight=0))
    (gpuvet.folder / "base.yaml").write_text("_big: {weight: 7}\nfar: {inherits: _big}\nnever: {weight: 9}\n")
    (gpuvet.folder / "config.yaml").write_text(
        "include: [base.yaml]\n_big: {weight: 1}\nnet: {weight: 2}\nnever: {enabled: false}\n"
    )
    code, table = score(gpuvet, run, "--config", "config.yaml")
    assert (code, table["score"], table["failure_rate"]) == (0, close(16), 0)
    assert {name: one["weight"] for name, one in table["skipped"].items()} == {"far": 1}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("a: {weight: heavy}", "c.yaml:1: a weight must be"),
        ("a: {inherits: b}", "c.yaml:1: there is no entry 'b'"),
        ("a: {inherits: a}", "inherit from one another"),
        ("include: [c.yaml]", "include one another"),
        ("{}", "names no benchmark"),
    ],
)
def test_a_bad_config_is_refused(gpuvet, config, message):
    (gpuvet.folder / "c.yaml").write_text(config)
    code, document = score(gpuvet, write_run(gpuvet, process()), "-c", "c.yaml")
    assert code == 2
    assert message in document["error"]


PRINTED = """Benchmark results
=================
       fail  n   perf  sem%  std%  peak_memory  score  weight
one       0  8  10.00  0.3%  4.3%        24600  80.00    1.00
two       0  1   5.00  0.0%  0.5%           -1   5.00    1.00

Scores
------
Failure rate:       0.00% (PASS)
"""


@pytest.mark.parametrize(
    "text",
    [PRINTED, 'Bench;Fail;N;Score;Weight\r\n"one";0;8;80;1\r\n;;;;\r\ntwo;0;1;"5";1\r\nTotal;0;9;85;2'],
    ids=["text", "csv"],
)
def test_a_saved_table_is_scored_again(gpuvet, text):
    (gpuvet.folder / "table").write_text(text)
    code, table = score(gpuvet, "table")
    assert (code, table["score"], list(table["benchmarks"])) == (0, close(20), ["one", "two"])


@pytest.mark.parametrize(
    ("row", "problem"),
    [("a,0,1,9,1", "a is there twice"), ("b,0,1,9", "the row has 4 cells"), ('b,0,1,"9,5",1', "score is '9,5'")],
)
def test_a_bad_row_of_a_table_is_named(gpuvet, row, problem):
    (gpuvet.folder / "t.csv").write_text(f"bench,fail,n,score,weight\na,0,1,4,1\n{row}\n")
    code, table = score(gpuvet, "t.csv")
    assert (code, table["score"]) == (3, close(4))
    assert f"t.csv:3: {problem}" in table["problems"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a run folder"),
        (["nowhere"], "cannot read nowhere"),
        (["."], "there is no *.data"),
        (["results.jsonl"], "a results file alone has no weights"),
        ([".", "--formula", "curent"], "did you mean 'current'"),
    ],
)
def test_what_cannot_be_scored_is_bad_input(gpuvet, arguments, message):
    (gpuvet.folder / "results.jsonl").write_text('{"node": "a", "b/c": 1}\n')
    code, document = score(gpuvet, *arguments)
    assert code == 2
    assert message in document["error"]


def test_a_name_cannot_drive_the_terminal(gpuvet):
    assert "?[2Jx" in gpuvet("result", "score", write_run(gpuvet, process("\x1b[2Jx"))).stdout
