"""The command line: listings, help and bad usage."""

import json
import socket

import pytest
from acting import WITH_ACTOR, entry, run_suite, summary, told, write_suite
from manual import example


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs a command"),
        (["rnu"], "did you mean 'run'"),
        (["benchmark", "lst"], "did you mean 'list'"),
        (["run", "--dryrun"], "did you mean '--dry-run'"),
        (["node", "health", "-l", "n1"], "unknown option '-l' for health; it belongs to: check, run, deploy"),
        (["run", "everything"], "The built-in suites are burn-in, default, host"),
        (["run", "--output-dir"], "--output-dir"),
        (["run", "a", "b"], "unexpected argument 'b'"),
        (["run", "a", "-c", "b"], "not both"),
        (["run", "-c", "absent.yaml"], "absent.yaml"),
        (["run", "--resume", "."], "not a run folder"),
        (["run", "--resume", ".", "-C", "a=b"], "leave out"),
        (["run", "-l", ","], "names no host"),
        (["version", "-o", "tsv"], "did you mean 'json'"),
        (["benchmark", "list", "-n", "ct"], "unknown benchmark"),
        (["benchmark", "list", "-n", "("], "("),
        (["benchmark", "run"], "name"),
        (["benchmark", "run", "akt"], "did you mean 'act'"),
        (["benchmark", "run", "act", "--sise", "3"], "size"),
        (["benchmark", "run", "act", "--size", "-3"], "at least 1"),
        (["benchmark", "run", "act", "--output-dir", "/dev/null/out"], "cannot write results to /dev/null/out"),
    ],
)
def test_bad_usage_is_exit_2_with_the_cause_and_no_work(gpuvet, arguments, message):
    done = gpuvet("--json", *arguments, env=WITH_ACTOR)
    assert done.returncode == 2
    assert message in done.stderr
    assert message in json.loads(done.stdout)["error"]
    assert list(gpuvet.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("benchmark", "wrong", "nearest"),
    [({"akt": entry()}, "akt", "act"), ({"act": entry(parameters={"sise": 1})}, "sise", "size")],
)
def test_an_unknown_name_in_a_suite_gives_file_line_and_the_nearest(gpuvet, benchmark, wrong, nearest):
    done = run_suite(gpuvet, {"act:first": entry("trace=ran"), **benchmark})
    lines = (gpuvet.folder / "suite.yaml").read_text().splitlines()
    number = next(number for number, line in enumerate(lines, 1) if wrong in line)
    assert done.returncode == 2
    assert f"suite.yaml:{number}" in done.stderr
    assert f"did you mean '{nearest}'" in done.stderr
    assert [path.name for path in gpuvet.folder.iterdir()] == ["suite.yaml"]


def test_help_is_that_of_the_command(gpuvet):
    done = gpuvet("run", "--help")
    assert (done.returncode, "--resume" in done.stdout) == (0, True)
    assert [gpuvet("help", "run").stdout, gpuvet("help").stdout] == [done.stdout, gpuvet("--help").stdout]


@pytest.mark.parametrize(
    ("command", "example_with", "advice"),
    [
        ("run -c", "failure_check", "this is a rule file, not a suite"),
        ("result summary -d r.jsonl -r", "failure_check", "give this file to `result diagnosis`"),
        ("result diagnosis -d r.jsonl -r", "statistics", "give this file to `result summary`"),
    ],
)
def test_a_file_of_another_kind_is_told_where_it_belongs(gpuvet, command, example_with, advice):
    (gpuvet.folder / "file.yaml").write_text(example("rules.md", example_with))
    (gpuvet.folder / "r.jsonl").write_text('{"node": "n1", "mem-bw/h2d_bw": 55}\n')
    done = gpuvet(*command.split(), "file.yaml")
    assert (done.returncode, advice in done.stderr.splitlines()[0]) == (2, True), done.stderr


def test_superbenchs_ways_to_name_this_machine_are_accepted(gpuvet):
    arguments = ["run", *write_suite(gpuvet, {"act": entry()}), "--dry-run", "--no-docker"]
    su = "ansible_become=true\nansible_become_method=su\n"
    (gpuvet.folder / "local.ini").write_text(
        "# one\n[all]\nn1 ansible_connection=local\n[all:vars]\nansible_user=a\n" + su
    )
    (gpuvet.folder / "far.ini").write_text("localhost ansible_host=other.invalid\n")
    for hosts, is_fleet in (
        (["-l", f"127.0.0.1,{socket.gethostname()}"], False),
        (["-f", "local.ini"], False),
        (["-f", "far.ini"], True),
    ):
        assert ("nodes" in json.loads(gpuvet(*arguments, *hosts, "--json").stdout)) == is_fleet


def test_a_folder_of_the_users_own_is_never_moved(gpuvet):
    (gpuvet.folder / "out/nodes").mkdir(parents=True)
    done = run_suite(gpuvet, {"act": entry()})
    assert (done.returncode, "out/nodes is in the way" in done.stderr) == (2, True)


def test_list_matches_the_start_of_names(gpuvet):
    assert json.loads(gpuvet("benchmark", "list", "-n", "act|zz", env=WITH_ACTOR).stdout) == ["act", "act-on-gpu"]


def test_list_parameters_shows_help_defaults_and_metrics(gpuvet):
    text = gpuvet("benchmark", "list-parameters", "-n", "act$", env=WITH_ACTOR).stdout
    for part in ("=== act ===", "--size <integer>  (default: 10)", "Added to the rank", "GB/s, higher is better"):
        assert part in text
    (described,) = json.loads(gpuvet("benchmark", "list-parameters", "-n", "act$", "--json", env=WITH_ACTOR).stdout)
    assert described["metrics"][0]["name"] == "speed"


def test_benchmark_run_passes_words_on_as_text(gpuvet):
    text = "run $(touch x) 'a b' [c,d]"
    arguments = ["--size=4", "--output-dir", "out", "--text", text, "--script", "hello", "tell", "figure", "end"]
    done = gpuvet("benchmark", "run", "act", *arguments, env=WITH_ACTOR)
    assert done.returncode == 0, done.stderr
    assert summary(gpuvet)["act/speed"] == 4
    assert told(gpuvet)["request"]["parameters"]["text"] == text
