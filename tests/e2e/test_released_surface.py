"""What users' scripts rely on is pinned in released/surface.txt. Additions pass, and removals fail.

With GPUVET_PIN=1 the tests add what is new to that file. They never take anything out of it.
"""

import dataclasses
import inspect
import json
import os
import re
import shutil
import textwrap
from pathlib import Path

from acting import GOOD, entry, write_suite
from helping import commands_of, options_in
from mig import Mig
from simulation import Simulation

RELEASED = Path(__file__).parent / "released"
PINS = RELEASED / "surface.txt"
# Their keys are names from the machine or the input.
OPEN_OBJECTS = {"libraries", "parameters", "env", "reference", "history", "unavailable", "detail", "raw_data", "result"}
OPEN_OBJECTS |= {"reduce_op", "numbers", "counters", "texts", "unread[]"}
OPEN_OBJECTS |= {"CPU", "System", "Memory", "PCIe", "Storage", "Network", "Accelerator"}


def read_pins():
    """Each block is lines of `[subject]`, and then the words that those subjects all have."""
    pins = {}
    for block in PINS.read_text().split("\n\n"):
        lines = block.splitlines()
        words = {word for line in lines if line.startswith(" ") for word in line.split()}
        pins |= {line[1:-1]: words for line in lines if line.startswith("[")}
    return pins


def write_pins(pins):
    blocks = {}
    for subject, words in sorted(pins.items()):
        blocks.setdefault((subject.split()[0], " ".join(sorted(words))), []).append(f"[{subject}]\n")
    wrapper = textwrap.TextWrapper(120, "  ", "  ", break_long_words=False, break_on_hyphens=False)
    PINS.write_text("\n".join(f"{''.join(heads)}{wrapper.fill(words)}\n" for (_, words), heads in blocks.items()))


def gone(pins, found):
    lost = {subject: sorted(words - found.get(subject, set())) for subject, words in pins.items()}
    return {subject: words for subject, words in lost.items() if words}


def hold(kind, found):
    """`found` has the words of each subject of that kind."""
    found = {f"{kind} {subject}": set(words) for subject, words in found.items()}
    if os.environ.get("GPUVET_PIN"):
        pins = read_pins()
        write_pins(pins | {subject: words | pins.get(subject, set()) for subject, words in found.items()})
    pins = {subject: words for subject, words in read_pins().items() if subject.startswith(f"{kind} ")}
    assert pins, f"nothing of the kind '{kind}' is pinned"
    assert gone(pins, found) == {}


def fields_of(value, path=""):
    """As jq names them."""
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, f"{path}[]")}
    if not isinstance(value, dict) or path.rpartition(".")[2] in OPEN_OBJECTS:
        return set()
    names = {f"{path}.{key.replace(' ', '_')}": item for key, item in value.items()}
    return {field for name, item in names.items() for field in (name, *fields_of(item, name))}


def outcome_of(done):
    document = json.loads(done.stdout)
    findings = document.get("findings", []) if isinstance(document, dict) else []
    codes = {f"{one['status']}:{one['code']}" for one in findings if one["status"] in ("fail", "error")}
    return {f"exit={done.returncode}", *codes, *fields_of(document)}


def files_of(folder):
    """The fields of its JSON files, by the file's name."""
    found = {}
    for path in (path for path in folder.rglob("*") if path.is_file()):
        texts = {".json": [path.read_text()], ".jsonl": path.read_text().splitlines()}.get(path.suffix, [])
        found.setdefault(path.name, {"exists"}).update(*(fields_of(json.loads(text)) for text in texts))
    return found


def test_an_addition_passes_and_a_removal_fails():
    pins = {"run": {"-c", "--resume"}, "exec": {"-c"}}
    assert gone(pins, {"run": {"-c", "--resume", "--new"}, "exec": {"-c"}, "new": {"-c"}}) == {}
    assert gone(pins, {"run": {"-c"}}) == {"run": ["--resume"], "exec": ["-c"]}


def test_commands_and_their_options(gpuvet):
    hold("command", {" ".join(("gpuvet", *words)): options_in(text) for words, text in commands_of(gpuvet).items()})


def test_benchmarks_with_their_parameters_and_metrics(gpuvet):
    benchmarks = json.loads(gpuvet("benchmark", "list-parameters", "--json").stdout)
    parameters, metrics = {}, {}
    for benchmark in benchmarks:
        parameters[benchmark["name"]] = {f"--{one['name']}" for one in benchmark["parameters"]}
        facts = [(one["name"], one["unit"], one["better"]) for one in benchmark["metrics"]]
        metrics[benchmark["name"]] = {",".join(fact).replace(" ", "_") for fact in facts}
    hold("parameters", parameters)
    hold("metrics", metrics)
    hold("catalogue", {"fields": fields_of(benchmarks)})


def test_built_in_suites(build_dir):
    hold("suites", {"built in": {path.stem for path in (build_dir / "share/gpuvet/suites").iterdir()}})


def test_exit_codes_fields_and_files_of_runs(gpuvet):
    found = {"bad usage": outcome_of(gpuvet("rnu", "--json")), "version": outcome_of(gpuvet("version", "--json"))}
    scripts = {"crash": "hello crash", "good": GOOD}
    for name, script in scripts.items():
        arguments = write_suite(gpuvet, {"act": entry(script, weight=1) if script == GOOD else entry(script)})
        found[name] = outcome_of(gpuvet("run", *arguments[:2], "--output-dir", name, "--json"))
    found["dry run"] = outcome_of(gpuvet("run", *arguments, "--dry-run", "--json"))
    hold("run", found)
    hold("run-file", files_of(gpuvet.folder / "good"))


def test_exit_codes_fields_and_files_on_a_gpu_machine(gpuvet, build_dir):
    simulation = Simulation(gpuvet, build_dir, gpus=1)
    Mig(simulation.machine, 0, "H100")
    simulation.set(host_to_gpu=27, link_width=8)
    env = simulation.environment()
    lines = [
        "node health",
        "node health --expect-gpus 2",
        "node info --output-dir info",
        "node monitor --duration 0.1s --interval 0.1s --output-dir monitor",
        "partition list",
        "partition create 3g --dry-run",
        "partition sweep --dry-run",
        "check --budget 5m --output-dir out",
    ]
    hold("machine", {line: outcome_of(gpuvet(*line.split(), "--json", env=env)) for line in lines})
    hold("check-file", files_of(gpuvet.folder / "out"))
    exported = gpuvet("node", "health", "--format", "prometheus", env=env).stdout
    hold("prometheus", {"node health": re.findall(r"^# TYPE (\w+)", exported, re.MULTILINE)})


def test_exit_codes_and_fields_of_judging(gpuvet):
    shutil.copytree(RELEASED / "format-1", gpuvet.folder, dirs_exist_ok=True)
    rule = {"categories": "time", "metrics": ["command/step_time"]}
    judging = {"function": "value", "criteria": "lambda x:x>1"}
    for name, more in (("summary", {"statistics": ["mean"]}), ("diagnosis", judging)):
        (gpuvet.folder / f"{name}.yaml").write_text(json.dumps({"superbench": {"rules": {"time": rule | more}}}))
    lines = [
        "result outliers fleet",
        "result report sweep",
        "result compare check check",
        "result score interrupted",
        "result summary -d fleet -r summary.yaml",
        "result generate-baseline -d fleet -sr summary.yaml",
        "result diagnosis -d fleet -r diagnosis.yaml",
        "result diagnosis -d fleet -r diagnosis.yaml --fail-on-defect",
        "node weights check --for memory --split 8",
    ]
    hold("judging", {line: outcome_of(gpuvet(*line.split(), "--json")) for line in lines})


def test_the_python_api(api):
    def words_of(thing):
        if isinstance(thing, type):
            fields = [one.name for one in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
            own = [name for name in vars(thing) if not name.startswith("_")]
            return {*(f".{name}" for name in fields + own), *(f"is:{base.__name__}" for base in thing.__mro__)}
        parameters = list(inspect.signature(thing).parameters.values())
        places = {f"{place}:{one.name}" for place, one in enumerate(parameters) if one.kind != one.KEYWORD_ONLY}
        return places | {f"{one.name}=" for one in parameters if one.default is not one.empty}

    hold("python", {name: words_of(getattr(api, name)) for name in api.__all__})
