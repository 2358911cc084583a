"""Types every command of the README and docs/ into a shell, a page at a time and in its order.

What needs no GPU is run, and so is what the staged machines can do: `check`, `node` and `partition`. Benchmarks that
need a GPU are planned with --dry-run. A new command needs nothing here but the files that it names, in manual_stage.py.
"""

import functools
import json
import os
import re
import shlex

import pytest
from acting import wait_until
from manual import PAGES, REPOSITORY, SHELLS, blocks, commands, mentions
from manual_stage import Stage
from simulation import built_benchmarks

# The pages' clusters and hours, cut to the stage's.
SMALLER = {
    r"-l '[^']*'": "-l 'n[1-2]'",
    r"(-l .*--expect-gpus) 8": r"\1 1",
    r"node monitor(?!.* -- )(.*?)( --duration \w+)?( --output-file|\s*#|$)": r"node monitor --duration 0.2\1\3",
    r"--listen(?! [\w\[])": "--listen 127.0.0.1:0",
}
# Their plans need no GPU, but they would fill or read this machine's disks, or start another program's work.
ONLY_PLANNED = r"disk-benchmark|run container|ib-loopback|run network"
# These need root on the nodes, a registry or a real GPU. Every option must be taken, and then the work is incomplete.
ONLY_PARSED = r"--become|registry\.example|--drill"
FOR_SLURM = r"--slurm\b(?!-)|^(sbatch|scontrol|sinfo) "
# What builds or installs, by the test or script that does the same; None where that needs the network or Docker.
ELSEWHERE = {
    r"scripts/(run|test|setup|lint)\b": "tests/e2e/test_scripts.py",
    r"scripts/fuzz\b": "tests/unit/fuzz/corpus_test.cpp",
    r"cmake --install ": "tests/e2e/test_install.py",
    r"cmake --(preset|build) ": "scripts/setup",
    r"scripts/release|pip install .*gpuvet": "tests/packages",
    r"pip install (onnxruntime|torch )|apt-get install |docker (build|run) ": None,
}


@pytest.fixture(scope="module")
def stage(build_dir, tmp_path_factory):
    return Stage(tmp_path_factory.mktemp("stage"), build_dir)


@functools.cache
def needing_gpus(build_dir):
    return {name for name, benchmark in built_benchmarks(build_dir).items() if benchmark.get("needs_gpu")}


def expect(command, done, code=0):
    assert done.returncode == code, f"{command}\n{done.stdout}{done.stderr}"
    return done


def type_gpuvet(stage, command, desk):
    text = command.text
    for pattern, smaller in SMALLER.items():
        text = re.sub(pattern, smaller, text)
    if re.search(ONLY_PARSED, text):
        for name in stage.fleet.names:
            stage.fleet.set_reachable(name, False)
        done = stage.type(text, desk, dict(os.environ, GPUVET_SYSROOT=desk, CUDA_VISIBLE_DEVICES=""))
        for name in stage.fleet.names:
            stage.fleet.set_reachable(name, True)
        expect(command, done, 3)
        return
    env = stage.machine_for(text)
    if re.search(r"gpuvet (run|exec|benchmark run|partition sweep)\b(?!.*(--resume|--dry-run|config\.yaml))", text):
        plan = json.loads(expect(command, stage.type(text, desk, env, more="--dry-run --json")).stdout)
        jobs = plan.get("jobs") or [job for stages in plan["rounds"] for step in stages for job in step["jobs"]]
        assert jobs, command
        planned = {job["key"].partition(":")[0] if "benchmark" not in job else job["benchmark"] for job in jobs}
        if planned & needing_gpus(stage.build_dir) or re.search(ONLY_PLANNED, text):
            return
    expect(command, stage.type(text, desk, env))


def type_other(stage, command, desk):
    words = command.words()
    for pattern, tested_by in ELSEWHERE.items():
        if re.match(pattern, " ".join(words)):
            assert (REPOSITORY / (tested_by or "")).exists() and (
                "/" not in words[0] or (REPOSITORY / words[0]).exists()
            )
            return
    env = stage.machine_for(command.text)
    if words[0].startswith("bench/"):
        usage = expect(command, stage.type(f"{shlex.quote(str(REPOSITORY / words[0]))} --help", desk, env)).stdout
        assert all(word in usage for word in words if word.startswith("--")), command
    elif words[0].startswith("build/tests/"):
        program = stage.build_dir / words[0].removeprefix("build/")
        if not program.exists():
            # The core's tests are built only there, unless asked for.
            program = stage.build_dir / "sanitized/tests" / program.name
        if (REPOSITORY / "tests/unit" / program.name.removesuffix("_test")).is_dir() and not program.exists():
            pytest.skip(f"{program} is not built")
        listed = stage.type(shlex.join([str(program), *words[1:], "--gtest_list_tests"]), desk, env)
        assert re.search(r"^  \w", expect(command, listed).stdout, re.M), command
    elif words[0] == "torchrun":
        expect(command, stage.type(words[-1], desk, env | {"RANK": 0}, more="--dry-run"))
    else:
        assert words[0] in ("jq", "chmod"), f"{command}\nsay in ELSEWHERE what tests this, or how to run it here"
        expect(command, stage.type(command.text, desk, env))


def local_commands(page):
    return [command for command in commands(page) if not re.search(FOR_SLURM, command.text)]


@pytest.mark.parametrize("page", list(filter(local_commands, PAGES)), ids=lambda page: page.stem)
def test_the_commands_of_a_page_work(stage, page, tmp_path):
    desk = stage.desk(tmp_path)
    for command in local_commands(page):
        (type_gpuvet if command.words()[0] == "gpuvet" else type_other)(stage, command, desk)


def test_the_commands_for_slurm_work_on_a_real_one(stage, gpuvet, start_cluster):
    cluster = start_cluster(2, slurm=True, gpus=1, shared_home=True)
    for name in cluster.names:
        cluster.set_environment(name, stage.node(name))
    desk, hub = stage.desk(gpuvet.folder), cluster.on_hub("bash")
    for_slurm = [one for page in PAGES for one in commands(page) if re.search(FOR_SLURM, one.text)]
    for command in sorted(for_slurm, key=lambda one: "State=DRAIN" in one.text):
        text = command.text.replace("-N 16", "-N 2").replace("node 8", "node 1").replace("-p gpu", "-p all")
        if "# in a Slurm allocation" in text:
            text = f"salloc -N 2 --gpus-per-node 1 {text}"
        expect(command, stage.type(text, desk, stage.machine_for(text), shell=hub))
        wait_until(lambda: cluster.sh("hub", "squeue -h") == "", 60)
        assert set(re.findall(r"JobState=(\w+)", cluster.sh("hub", "scontrol show job"))) <= {"COMPLETED"}, command
    assert cluster.sh("hub", "sinfo -h -R -o %N").split() == ["h002"]


def test_no_command_or_script_escapes_these_tests():
    hooks = (REPOSITORY / "tests/e2e/test_slurm_hooks.py").read_text()
    for page in PAGES:
        for language, line, text in blocks(page):
            if language in SHELLS and text.startswith("#!"):
                assert text.splitlines()[1].removeprefix("# ") in hooks, f"{page.name}:{line}: no test runs this script"
            elif not language:
                assert not re.search(r"^(\$ |sudo )?gpuvet \w+( -|$)", text, re.M), f"{page.name}:{line}: mark it as sh"


def test_the_commands_and_options_that_sentences_name_exist(gpuvet):
    @functools.cache
    def usage(*path):
        return gpuvet(*path, "--help").stdout

    for command in (one for page in PAGES for one in mentions(page)):
        path, words = [], command.text.split()[1:]
        while words and "Subcommands:" in usage(*path) and re.fullmatch(r"[a-z][a-z-]*", words[0]):
            if [*path, words[0]] in (["agent"], ["help"]):
                break
            assert re.search(rf"^  {words[0]} ", usage(*path), re.M), command
            path.append(words.pop(0))
        known = usage(*path)
        if path == ["benchmark", "run"] and words and words[0].islower():
            known += expect(command, gpuvet("benchmark", "list-parameters", "-n", f"{words[0]}$")).stdout
        elif path == ["benchmark", "run"]:
            continue
        for word in words[: words.index("--") if "--" in words else None]:
            if option := re.match(r"--?[a-z][\w-]*", word):
                assert option[0] == "--version" or re.search(rf"(?<![\w-]){option[0]}(?![\w-])", known), command


def test_every_link_leads_to_a_file_and_a_heading():
    @functools.cache
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            file = page.parent / target if target else page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert not broken


def test_the_table_of_pages_has_them_all():
    table = (REPOSITORY / "docs/README.md").read_text()
    assert [page.name for page in PAGES if page.name != "README.md" and f"]({page.name}" not in table] == []
