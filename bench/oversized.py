"""An input far beyond each limit of docs/limits.md, for limits.py to time and for the tests to try."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
MEMORY_CAP = ("prlimit", "--as=1000000000", "--cpu=60")
ACTOR = Path(__file__).resolve().parent.parent / "tests/e2e/actor"

SUITE = "run -c input --dry-run"
HOSTS = "run -c suite.yaml -f input --dry-run"
RULES = "result diagnosis -d results.jsonl -r input"
BASELINE = "result diagnosis -d results.jsonl -r rules.yaml -b input"
RESULTS = "result diagnosis -d input -r rules.yaml"
SHARE_FOR_JOBS = "75% of the memory"
SHARE_FOR_RESULTS = "50% of the memory"


@dataclass(frozen=True)
class Excess:
    words: str
    text: Callable[[], str]
    says: str
    exit_code: int = 2


def lines(pattern: str, count: int) -> str:
    return "".join(pattern.replace("#", str(number)) + "\n" for number in range(count))


def suite(entries: dict[str, object]) -> str:
    return json.dumps({"superbench": {"enable": list(entries), "benchmarks": entries}})


def command(text: str = "true", ranks: int = 1, runs: int = 1) -> dict[str, object]:
    return {
        "parameters": {"command": text},
        "modes": [{"name": "local", "proc_num": ranks}],
        "matrix": {"run_count": list(range(1, runs + 1))},
    }


def pairs() -> dict[str, object]:
    return command() | {"modes": [{"name": "mpi", "proc_num": 8, "pattern": {"type": "pair-wise"}}]}


def rules(patterns: Iterable[str] = ("a/",), criteria: str = "lambda x: x > 1") -> str:
    rule = {"function": "value", "criteria": criteria, "categories": "Slow", "metrics": list(patterns)}
    return json.dumps({"superbench": {"rules": {"rule": rule}}})


def nested_aliases() -> str:
    return "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


EXCESSES = {
    "endless suite": Excess(SUITE.replace("input", "/dev/zero"), str, "limit of 8388608 bytes"),
    "endless rule file": Excess(RULES.replace("input", "/dev/zero"), str, "limit of 4194304 bytes"),
    "endless host file": Excess(HOSTS.replace("input", "/dev/zero"), str, "limit of 16777216 bytes"),
    "endless baseline": Excess(BASELINE.replace("input", "/dev/zero"), str, "limit of 67108864 bytes"),
    "endless result": Excess(RESULTS.replace("input", "/dev/zero"), str, "longer than 67108864 bytes"),
    "endless CSV line": Excess("result report input.csv", lambda: "x" * 2 * MIB, "longer than 1048576 bytes"),
    "nested suite": Excess(SUITE, lambda: "[" * 400_000, "nested more than 32 deep"),
    "nested result": Excess(RESULTS, lambda: '{"a/x":' + "[" * MIB + "]" * MIB + "}", "nested more than 1024 deep"),
    "nested criterion": Excess(RULES, lambda: rules(criteria="lambda x: " + "(" * 9000), "nested more than 100"),
    "aliases in a suite": Excess(SUITE, nested_aliases, "more than 50000 values"),
    "aliases in an inventory": Excess(HOSTS, nested_aliases, "more than 1000000 values"),
    "long text": Excess(SUITE, lambda: "a: " + "b" * 2 * MIB, "more than 1000000 bytes of text"),
    "long list": Excess(SUITE, lambda: "[" + "a," * 3 * MIB, "more than 500000 words"),
    "brackets in an inventory": Excess(HOSTS, lambda: "a: " + "[" * 15 * MIB, "more than 2000000 words"),
    "many keys": Excess(SUITE, lambda: lines("a#: 1", 10_000), "more than 2000 keys"),
    "empty lines": Excess(SUITE, lambda: "a: |\n b" + "\n" * MIB, "more than 500 lines in a row"),
    "matrix": Excess(SUITE, lambda: suite({"command": command(runs=10_000)}), "more than 1000 combinations"),
    "jobs": Excess(SUITE, lambda: suite({"command": command(ranks=1000, runs=1000)}), "more than 10000 jobs"),
    "text of jobs": Excess(SUITE, lambda: suite({"command": command("x" * 900_000, 10, 1000)}), "more than 32 MiB"),
    "jobs of a fleet": Excess(
        f"{SUITE} -l n[1-10000]", lambda: suite({"command": command(runs=1000)}), "more than 2000000 jobs"
    ),
    "memory of a fleet's jobs": Excess(
        f"{SUITE} -l n[1-10000]", lambda: suite({"command": command(runs=190)}), SHARE_FOR_JOBS
    ),
    "text of a fleet's jobs": Excess(
        f"{SUITE} -l n[1-10000]", lambda: suite({"command": command("x" * 900_000)}), SHARE_FOR_JOBS
    ),
    "jobs of a pattern": Excess(f"{SUITE} -l n[1-1000]", lambda: suite({"command": pairs()}), "more than 2000000 jobs"),
    "memory of a pattern's jobs": Excess(f"{SUITE} -l n[1-490]", lambda: suite({"command": pairs()}), SHARE_FOR_JOBS),
    "hosts": Excess(HOSTS, lambda: "n[1-999999999]", "limit of 100000 hosts"),
    "repeated hosts": Excess(HOSTS, lambda: "n[1-1000]\n" * 100_000, "more than 1000000 hosts and variables"),
    "lines of hosts": Excess(HOSTS, lambda: "a\n" * 7 * MIB, "more than 1000000 lines"),
    "line of hosts": Excess(HOSTS, lambda: "a," * 7 * MIB, "longer than 2 MiB"),
    "groups": Excess(HOSTS, lambda: lines("[g#]", 300_000), "more than 200000 groups"),
    "text of a host's variables": Excess(HOSTS, lambda: "n[1:99999] ansible_user=" + "x" * MIB, "more than 32 MiB"),
    "text of a group's variables": Excess(
        HOSTS, lambda: "n[1:9999]\n[all:vars]\nansible_user=" + "x" * 100_000, "more than 32 MiB"
    ),
    "regex on one name": Excess(RULES, lambda: rules(["a/(a|a|a)+$"]), "match limit exceeded"),
    "regex on all names": Excess(RULES, lambda: rules(["a/(a+)+$"]), "match limit exceeded"),
    "regex steps of all patterns": Excess(
        RULES, lambda: rules(f"a/.*.*.*[xy]{n}" for n in range(1000)), "beyond the 20000000 steps"
    ),
    "tries of all patterns": Excess(RULES, lambda: rules(f"a/.*_{n}" for n in range(20_000)), "than 5000000 tries"),
    "lines that are no results": Excess(RESULTS, lambda: "x\n" * 10 * MIB, "result is not a JSON object"),
    "nodes by metrics": Excess(RESULTS, lambda: lines('{"node": "n#", "a/m#": 1}', 20_000), SHARE_FOR_RESULTS),
    "metrics of one node": Excess(
        RESULTS, lambda: json.dumps({"node": "n"} | {f"a/{n}": 1 for n in range(600_000)}), SHARE_FOR_RESULTS
    ),
    "events": Excess("benchmark run act --script hello flood", str, "flood of events", exit_code=3),
}


def stage(excess: Excess, folder: Path) -> None:
    (folder / "suite.yaml").write_text(suite({"command": command()}))
    (folder / "rules.yaml").write_text(rules())
    (folder / "results.jsonl").write_text(json.dumps({"node": "n"} | {f"a/{'a' * 17}_{n}": 1 for n in range(4000)}))
    (folder / ("input.csv" if "input.csv" in excess.words else "input")).write_text(excess.text())
