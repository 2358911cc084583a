"""milabench's options on `gpuvet run`, and its scripts under `command`."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from acting import job_folder, read_json, run_suite
from fleeting import Fleet
from procuring import Procurement

MULTINODE = ("--select", "multinode")
NODES = """
opt-1_3b-multinode: &nodes
  docker_image: registry.example/bench:tag
  worker_user: alice
  manager_addr: n1
  manager_port: 10000
  worker_addrs: [n2]
  num_machines: 2
  capabilities: {nodes: 2}
opt-6_7b-multinode: *nodes
"""
SYSTEM = """
system:
  arch: cuda
  sshkey: ~/key
  docker:
    executable: podman
    image: registry.example/milabench:${system.arch}-nightly
    args: [-v, "${system.docker.base}/data:/data", -e, TOKEN=secret]
  nodes:
    - {name: a, ip: n1, user: alice, main: true, port: 5000}
    - {name: b, ip: n2, user: bob, sshport: 2222}
  options:
    cpu: {n_workers: 8}
    sizer: {auto: 1, add: 2}
multirun: {runs: []}
"""


@pytest.fixture
def suite(gpuvet, build_dir):
    return Procurement(gpuvet, build_dir)


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ("--select timm --exclude multigpu,focalnet", ["davit_large", "resnet152"]),
        ("--select audio,stargan", ["stargan", "whisper"]),
        ("--select * --exclude vision,hf,opt", ["dlrm"]),
        ("--select opt,mine --override t5.tags=[mine] opt-6_7b.enabled=false", ["opt-1_3b", "t5"]),
    ],
)
def test_entries_are_chosen_by_name_group_and_tag(suite, options, keys):
    assert list(suite.plan(*options.split())["jobs"]) == keys


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--select", "wisper"], "did you mean 'whisper'"),
        (["--exclude", "*"], "no entry is left"),
        (["--override", "resnet5.weight=1"], "unknown entry 'resnet5'"),
        (["--override", "overrides.yaml"], "an override is entry.key=value"),
        (["--override", "t5:\n  argv:\n    --batch-size: many"], "--override:3: t5:"),
        (["--override", "t5.argv.--batch-size=false"], "cannot be false"),
        (["--override", "*.parameters.batch_sise=1"], "did you mean 'batch_size'"),
        (["--override", "opt-1_3b.model_name=facebook/opt-350m"], "is not built in"),
        (["--override", "t5.requires_capabilities=['disks > 2']"], "cannot be decided"),
        (["--override", NODES, "opt-6_7b-multinode.manager_addr=n3"], "a run has only one"),
        (["--capabilities", "nodes"], "name=value"),
        (["--repeat", "0"], "--repeat"),
        (["--system", "nowhere.yaml"], "nowhere.yaml"),
        (["--run-name", "a"], "--output-dir"),
    ],
)
def test_bad_input_is_refused_with_its_cause(suite, options, cause):
    done = suite.run("--dry-run", *options)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_milabenchs_keys_become_ours_and_the_rest_are_named(gpuvet, suite):
    (gpuvet.folder / "overrides.yaml").write_text("""
resnet50:
  weight: 7
  max_duration: 50
  env: {MINE: "${name}"}
  argv: {--batch-size: 8, --lr: 0.5, --precision: fp32, --num-workers: 2}
  voir: {options: {stop: 10, interval: 500ms}}
opt-1_3b: {model_name: facebook/opt-125m, per_gpu_batch_size: 4, max_train_steps: 9, max_durations: 1}
t5: {plan: {method: njobs, n: 1}, parameters: {seq_len: 16}}
whisper: !delete
""")
    plan = suite.plan("--override", "overrides.yaml", "--override", "resnet50.argv.--lr=0.25", "--repeat", "2")

    def values(key, *names):
        return [plan["jobs"][key]["parameters"][name] for name in names]

    job = plan["jobs"]["resnet50"]
    assert (job["weight"], job["timeout"], job["env"], job["proc_num"]) == (7, 100, {"MINE": "resnet50"}, 2)
    assert values("resnet50", "batch_size", "learning_rate", "precision", "duration") == [8, 0.25, "fp32", 5]
    assert values("opt-1_3b", "hidden_size", "batch_size", "num_steps", "run_count") == [768, 4, 9, 2]
    assert (plan["jobs"]["t5"]["launcher"], values("t5", "seq_len")) == ("torch.distributed", [16])
    assert "whisper" not in plan["jobs"]
    assert "overrides.yaml:6: '--num-workers' has no meaning here" in plan["said"]
    assert "did you mean 'max_duration'" in plan["said"]


def test_an_override_reaches_the_heirs_that_do_not_set_their_own_and_the_star_wins(suite):
    options = ["--select", "timm,bert-fp32", "--override", "_timm.argv.--batch-size=3", "resnet152.argv.--batch-size=5"]
    expected = {"bert-fp32": 32, "davit_large": 128, "davit_large-multi": 128, "focalnet": 3}
    assert suite.batches(*options) == expected | {"resnet152": 5, "resnet152-multi": 5}
    assert set(suite.batches(*options, "*.argv.--batch-size=7").values()) == {7}
    assert "has no effect on _hf" in suite.plan("--override", "_hf.argv.--batch-size=3")["said"]


def test_the_saved_config_runs_alike_without_the_options(gpuvet, suite):
    suite.report("t5", [1], [1])
    options = ["--select", "t5", "--override", r't5: {argv: {--batch-size: 3}, env: {A: "\\${b.c}"}}']
    assert gpuvet("run", "procurement", *options, "--base", "base", "--run-name", "mine.{time}").returncode == 0
    (folder,) = gpuvet.folder.glob("base/runs/mine.2*")
    again = json.loads(gpuvet("run", "-c", folder / "sb.config.yaml", "--dry-run", "--json").stdout)
    assert again["rounds"] == suite.plan(*options)["rounds"]
    assert again["rounds"][0][0]["jobs"][0]["env"] == {"A": "${b.c}"}


def test_a_document_names_the_nodes_of_the_multinode_entries(suite):
    plan = suite.plan(*MULTINODE, "--override", NODES)
    assert (plan["nodes"], [step["groups"] for step in plan["steps"]]) == (["n1", "n2"], [[[0, 1]]] * 2)
    assert {job["env"]["MASTER_PORT"] for job in plan["jobs"].values()} == {"10000"}
    assert "runs in the image registry.example/bench:tag" in plan["said"]

    three = ["*.worker_addrs={append: [n3]}", "opt-6_7b-multinode: {num_machines: 3, capabilities: {nodes: 3}}"]
    plan = suite.plan(*MULTINODE, "--override", NODES, *three)
    assert [step["groups"] for step in plan["steps"]] == [[[0, 1]], [[0, 1, 2]]]


@pytest.mark.parametrize("options", [("--capabilities", "nodes=1"), ("--exclude", "multinode")])
def test_nodes_that_no_entry_needs_are_not_used(suite, options):
    plan = suite.plan("--override", NODES, *options)
    assert ("nodes" in plan, len(plan["jobs"]), plan["said"]) == (False, 23, "")
    assert all("nodes=1" in one["reason"] for one in plan["skipped"])


def test_a_requirement_that_no_capability_answers_is_left_to_the_machine(suite):
    override = json.dumps({"*": {"requires_capabilities": ["len(nodes) >= ${num_machines}", "gpu['count'] > 1"]}})
    options = ["--select", "t5,opt-1_3b-multinode", "--override", override]
    assert list(suite.plan(*options)["jobs"]) == ["t5"]
    assert list(suite.plan(*options, env={"CUDA_VISIBLE_DEVICES": "0"})["jobs"]) == []


def test_a_system_file_says_how_to_reach_its_nodes(gpuvet, suite):
    fleet = Fleet(gpuvet, 2)
    for name in fleet.names:
        fleet.set_environment(name, suite.environment)
        suite.report("opt-1_3b-multinode", [30] if name == "n1" else [], [], folder=fleet.folder / name)
    (gpuvet.folder / "key").touch()
    (gpuvet.folder / "system.yaml").write_text(SYSTEM)
    done = suite.run("--select", "opt-1_3b-multinode", "--system", "system.yaml", env={"HOME": gpuvet.folder})
    assert done.returncode == 0, done.stdout + done.stderr
    reach = read_json(gpuvet, "run.json")["options"]["reach"]
    hosts = [(host["name"], host["address"], host["user"], host["port"]) for host in reach["hosts"]]
    assert hosts == [("a", "n1", "alice", None), ("b", "n2", "bob", 2222)]
    assert (reach["common"]["private_key"], reach["container"]) == (str(gpuvet.folder / "key"), None)
    job = read_json(gpuvet, "nodes/b/node.json")["rounds"][0][0]["jobs"][0]
    assert (job["env"]["MASTER_PORT"], job["parameters"]["batch_size"]) == ("5000", 3)
    assert all(part in done.stderr for part in ("'args'", "'cpu'", "'multirun'", "milabench's image"))
    assert "secret" not in done.stderr


@pytest.mark.parametrize(
    ("options", "batch"),
    [
        ({"mult": 0.5, "add": 1}, 33),
        ({"batch_size": 12}, 12),
        ({"config": "seen.yaml", "capacity": "11GiB"}, 96),
        ({"config": "seen.yaml", "capacity": "11GiB", "multiple": 25}, 100),
        ({"config": "seen.yaml", "capacity": "21GiB", "power": 2}, 128),
        ({"config": "seen.yaml", "capacity": "4Go", "optimized": 1}, 20),
        ({"auto": 0, "batch_size": 12}, 64),
        ({}, 64),
    ],
)
def test_the_sizer_changes_the_batches_that_no_override_fixes(gpuvet, suite, options, batch):
    seen = [{"batch_size": size, "memory": f"{1024 + size * 102.4} MiB", "perf": size} for size in (10, 20, 40)]
    (gpuvet.folder / "seen.yaml").write_text(json.dumps({"resnet50": {"observations": seen}}))
    (gpuvet.folder / "system.yaml").write_text(json.dumps({"system": {"options": {"sizer": {"auto": 1} | options}}}))
    plan = suite.plan("--system", "system.yaml", "--select", "resnet50,t5", "--override", "t5.argv.--batch-size=5")
    assert [job["parameters"]["batch_size"] for job in plan["jobs"].values()] == [batch, 5]
    assert bool(plan["said"]) == (batch == 64)


def test_the_sizers_variables_need_no_file(suite):
    variables = {"MILABENCH_SIZER_AUTO": 1, "MILABENCH_SIZER_MULT": 2}
    assert suite.batches(env=variables)["resnet50"] == 128


def scored(line):
    modes = [{"name": "local", "proc_num": "auto"}]
    return {"command:mine": {"enable": True, "weight": 2, "modes": modes, "parameters": {"command": line}}}


@pytest.mark.parametrize("descriptor", ["", "DATA_FD=1"], ids=["pipe", "stdout"])
def test_a_script_under_voir_is_stopped_and_scored(gpuvet, descriptor):
    (gpuvet.folder / "voirfile.py").write_text("""
from voir.instruments import early_stop, log

def instrument_main(ov):
    yield ov.phases.init
    ov.require(log("rate", "units", "loss", context="task"), early_stop(n=3, key="rate", task="train"))
""")
    (gpuvet.folder / "train.py").write_text("""
import time
from giving import give

for step in range(1, 1000):
    print(f"\\033[1;31mstep {step}\\033[0m", flush=True)
    give(task="train", rate=10.0 * step, units="items/s", loss=1 / step)
    time.sleep(0.05)
""")
    voir = shlex.quote(str(Path(sys.executable).with_name("voir")))
    done = run_suite(gpuvet, scored(f"{descriptor} {voir} train.py"), "--json")
    assert done.returncode == 0, done.stdout
    assert 20 <= json.loads(done.stdout)["score"]["score"] <= 25
    output = (job_folder(gpuvet, "command:mine") / "output.log").read_text()
    assert output.startswith("\033[1;31mstep 1\033[0m\n\033[1;31mstep 2")


def test_a_hidden_record_may_come_in_pieces_and_a_nan_in_one_fails(gpuvet):
    def hidden(text):
        return "\033[" + "".join(chr(0x30 + int(digit, 16)) for digit in text.encode().hex()) + "z"

    output = hidden('{"task": "train", "ra') + "é\033" + hidden('te": 7}\n') + hidden('{"loss": NaN}') + "\033[12"
    (gpuvet.folder / "output").write_text(output)
    done = run_suite(gpuvet, scored("head -c 9 output; sleep 0.1; tail -c +10 output"), "--json")
    row = json.loads(done.stdout)["score"]["benchmarks"]["command:mine"]
    assert (done.returncode, row["perf"], "loss is NaN" in row["failures"][0]) == (3, 7, True)
    assert (job_folder(gpuvet, "command:mine") / "output.log").read_text() == "é\033\033[12"


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize("base", [None, "/base"])
def test_a_script_is_told_its_settings_folders_and_arguments(gpuvet, base):
    (gpuvet.folder / "tell.py").write_text("""
import json, os, sys
config = json.loads(os.environ["MILABENCH_CONFIG"])
told = [sys.argv[1:], config, os.environ["MILABENCH_DIR_DATA"], os.environ["MILABENCH_DIR_EXTRA"]]
json.dump(told, open(config["tag"][1], "w"))
os.write(3, b'{"task": "train", "rate": 1}')
""")
    settings = {"argv": {"--": ["a b"], "--sizes": [1, 2], "--fast": True, "--text": "$(id)"}, "depth": 3}
    settings["dirs"] = {"cache": "/mine"}
    override = json.dumps({"command:mine": settings})
    line = shlex.join([sys.executable, "tell.py"])
    done = run_suite(gpuvet, scored(line), "--override", override, env={"MILABENCH_BASE": base})
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stdout + done.stderr
    arguments, config, *folders = json.loads((gpuvet.folder / "D1").read_text())
    assert arguments == ["--sizes", "1,2", "--fast", "--text", "$(id)", "a b"]
    expected = {"name": "command:mine", "weight": 2, "device": 1, "devices": [1], "plan": {"method": "per_gpu"}}
    assert config.items() >= (expected | {"depth": 3}).items()
    assert (config["dirs"]["cache"], config["dirs"]["data"]) == ("/mine", folders[0])
    assert folders == (["/base/data", "/base/extra/mine"] if base else [str(gpuvet.folder / "out")] * 2)
