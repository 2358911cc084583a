"""`run` and `exec` when all goes well: what workers are given, and what the run folder holds."""

import json
import socket

import pytest
from acting import entry, events, job_folder, read_json, run_suite, summary, told, traced, write_suite


def test_a_run_leaves_superbenchs_files_and_a_verdict(gpuvet):
    done = run_suite(gpuvet, {"act": entry(ranks=2)}, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == read_json(gpuvet, "verdict.json")
    assert json.loads(done.stdout)["verdict"] == "pass"
    assert summary(gpuvet) == {"act/return_code:0": 0, "act/return_code:1": 0, "act/speed:0": 10, "act/speed:1": 11}
    host = socket.gethostname()
    assert list(read_json(gpuvet, "results-summary.jsonl").items())[-1] == ("node", host)
    assert read_json(gpuvet, f"nodes/{host}/results-summary.json") == summary(gpuvet)
    assert (gpuvet.folder / "out/hostfile").read_text() == host + "\n"
    assert "act rank 1: done" in (gpuvet.folder / "out/sb-run.log").read_text()
    record = read_json(gpuvet, "run.json")
    assert (record["format"], record["command"], record["state"]) == (1, "run", "complete")
    assert [event["event"] for event in events(gpuvet)] == ["launched", "hello", "ready", "figure", "end", "closed"]
    (result,) = json.loads((job_folder(gpuvet, rank=1) / "results.json").read_text())
    assert (result["name"], result["result"]) == ("act", {"return_code": [0], "speed": [11]})


def test_the_saved_config_runs_again_with_its_overrides(gpuvet):
    run_suite(gpuvet, {"act": entry()}, "-C", "superbench.benchmarks.act.parameters.size=3", "superbench.env.A=b")
    assert gpuvet("run", "-c", "out/sb.config.yaml", "--output-dir", "out").returncode == 0
    assert summary(gpuvet)["act/speed"] == 3


def test_figures_are_printed_with_unit_and_interval_and_no_escapes(gpuvet):
    done = run_suite(gpuvet, {"act": entry()})
    assert done.stdout.split("\n")[1].split() == ["speed", "10.00", "GB/s", "95%:", "9.000", "to", "11.00"]
    assert "[1/1] act: done" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_only_show_errors_silences_progress(gpuvet):
    done = run_suite(gpuvet, {"act": entry()}, "--only-show-errors")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_worker_gets_its_rank_environment_and_prefix(gpuvet):
    mode = {"prefix": "HALF=$(({proc_rank}/2)) env", "env": {"OF": "{proc_num}"}}
    assert run_suite(gpuvet, {"act": entry("hello tell figure end", ranks=3, mode=mode)}).returncode == 0
    seen = told(gpuvet, rank=2)
    wanted = {"PROC_RANK": "2", "HALF": "1", "OF": "3", "NNODES": "1", "NODE_RANK": "0", "OMP_NUM_THREADS": "1"}
    assert {name: seen["env"][name] for name in wanted} == wanted
    assert (seen["request"]["rank"], seen["request"]["proc_num"]) == (2, 3)


def test_the_seed_is_shared_recorded_and_fresh(gpuvet):
    seeds = set()
    for _ in range(2):
        run_suite(gpuvet, {"act": entry("hello tell figure end", ranks=2)})
        seed = read_json(gpuvet, "run.json")["seed"]
        assert [told(gpuvet, rank=rank)["request"]["seed"] for rank in (0, 1)] == [seed, seed]
        seeds.add(seed)
    assert len(seeds) == 2


def test_parallel_ranks_start_together(gpuvet):
    script = "hello 1@sleep=1 trace=ready ready trace=go figure end"
    assert run_suite(gpuvet, {"act": entry(script, ranks=2)}).returncode == 0
    assert [word[:-1] for word in traced(gpuvet)] == ["ready", "ready", "go", "go"]


def test_ranks_that_are_not_parallel_take_turns(gpuvet):
    run_suite(gpuvet, {"act": entry("hello trace=in ready figure end trace=out", ranks=2, mode={"parallel": False})})
    assert traced(gpuvet) == ["in0", "out0", "in1", "out1"]


def test_runs_and_reductions_are_merged(gpuvet):
    twice = entry("hello run=0 run=1 end", parameters={"run_count": 2})
    run_suite(gpuvet, {"act:runs": twice, "act:ops": entry("hello reduced=max reduced=sum end", ranks=2)})
    merged = summary(gpuvet)
    assert (merged["act:runs/0/speed"], merged["act:runs/1/speed"], merged["act:runs/return_code"]) == (10, 10, 0)
    assert (merged["act:ops/max"], merged["act:ops/sum"]) == (11, 21)


def test_raw_data_can_go_to_its_own_file(gpuvet):
    run_suite(gpuvet, {"act": entry(parameters={"log_raw_data": True})})
    assert json.loads((job_folder(gpuvet) / "rawdata.log").read_text())["samples"] == [10]
    assert json.loads((job_folder(gpuvet) / "results.json").read_text())[0]["raw_data"] == {}


def test_an_event_of_a_later_protocol_is_stored_and_skipped(gpuvet):
    assert run_suite(gpuvet, {"act": entry("hello event=weather figure end")}).returncode == 0
    assert {"event": "weather", "message": "from the actor"} in events(gpuvet)


def test_a_request_larger_than_a_pipe_arrives_whole(gpuvet):
    text = "x" * 200_000
    assert run_suite(gpuvet, {"act": entry("hello tell figure end", parameters={"text": text})}).returncode == 0
    assert told(gpuvet)["request"]["parameters"]["text"] == text


def test_exec_is_one_rank_with_no_nodes_folder(gpuvet):
    done = gpuvet("exec", *write_suite(gpuvet, {"act": entry(ranks=4)}), env={"LOCAL_RANK": 2})
    assert done.returncode == 0, done.stderr
    assert [path.name for path in gpuvet.folder.glob("out/benchmarks/act/*")] == ["rank2"]
    assert read_json(gpuvet, "benchmarks/act/rank2/results.json")[0]["result"]["speed"] == [12]
    assert not (gpuvet.folder / "out/results-summary.jsonl").exists()


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_dry_run_shows_the_plan_and_writes_nothing(gpuvet, flags):
    done = run_suite(gpuvet, {"act": entry("trace=ran", ranks=2)}, "--dry-run", *flags)
    assert done.returncode == 0, done.stderr
    if flags:
        assert [job["rank"] for job in json.loads(done.stdout)["rounds"][0][0]["jobs"]] == [0, 1]
    else:
        assert "act: 2 jobs, together" in done.stdout
    assert [path.name for path in gpuvet.folder.iterdir()] == ["suite.yaml"]


def test_an_earlier_run_is_kept_aside_and_not_merged(gpuvet):
    run_suite(gpuvet, {"act:old": entry(ranks=2)})
    (gpuvet.folder / "out/notes.txt").write_text("mine")
    done = run_suite(gpuvet, {"act": entry()})
    assert "out/previous-1" in done.stderr
    assert summary(gpuvet) == {"act/return_code": 0, "act/speed": 10}
    assert read_json(gpuvet, "previous-1/results-summary.jsonl")["act:old/speed:1"] == 11
    assert (gpuvet.folder / "out/notes.txt").read_text() == "mine"


def test_runs_started_at_once_get_folders_of_their_own(gpuvet):
    write_suite(gpuvet, {"act": entry()})
    started = [gpuvet.start("run", "suite.yaml") for _ in range(3)]
    assert [process.wait(60) for process in started] == [0, 0, 0]
    assert len(list(gpuvet.folder.glob("outputs/*/results-summary.jsonl"))) == 3
