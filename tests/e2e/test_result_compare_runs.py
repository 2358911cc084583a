"""`gpuvet result compare` on gpuvet's own run folders, from a staged machine whose GPUs each have their own speed."""

import json
import platform
import shutil

import pytest
from acting import ACTOR, entry, run_suite
from machines import Machine, h100
from simulation import Simulation

GATE = ("--fail-on-regression", "3%")
SERIALS = [h100(index, 0)["serial"] for index in range(5)]
# The file named for the job's GPU holds its records.
SUITE = {
    "command": {
        "enable": True,
        "modes": [{"name": "local", "proc_num": "auto"}],
        "parameters": {"command": 'cat "$CUDA_VISIBLE_DEVICES" >&$DATA_FD'},
    }
}


class Rig:
    def __init__(self, gpuvet, build_dir):
        self.gpuvet = gpuvet
        self.machine = Machine(gpuvet.folder / "machine", build_dir, gpus=4)
        self.speeds = dict(zip(SERIALS, (100, 120, 140, 160, 120), strict=True))
        self.scatter = 0.002

    def run(self, folder, suite=None, host=None):
        for gpu in self.machine.gpus:
            values = [self.speeds[gpu["serial"]] * (1 + self.scatter * step) for step in (-1, 0, 1) * 3]
            records = ({"metric": "frobs", "value": value, "better": "higher"} for value in values)
            (self.gpuvet.folder / gpu["uuid"]).write_text("".join(json.dumps(one) + "\n" for one in records))
        run_suite(self.gpuvet, suite or SUITE, env=self.machine.environment())
        root = self.gpuvet.folder / folder
        root.parent.mkdir(exist_ok=True)
        (self.gpuvet.folder / "out").rename(root)
        (node,) = (root / "nodes").iterdir()
        node.rename(node.with_name(host or "n1"))
        for name in ("run.json", "results-summary.jsonl"):
            edit(root / name, lambda document: document.update(node=host or "n1"))

    def put(self, slot, number):
        """Puts that card into the slot."""
        self.machine.gpus[slot] |= {key: h100(number, 0)[key] for key in ("uuid", "serial")}

    def compare(self, *arguments):
        done = self.gpuvet("result", "compare", "old", "new", *GATE, "--json", *arguments)
        return done.returncode, json.loads(done.stdout)["comparisons"][0]


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@pytest.fixture
def rig(gpuvet, build_dir):
    return Rig(gpuvet, build_dir)


def cards(result):
    return [(one["kind"], one["old_card"], one["old_place"], one["new_place"]) for one in result["cards"]]


def test_the_same_machine_passes_however_long_its_program_took_to_start(rig):
    rig.run("old")
    rig.run("new")
    code, result = rig.compare()
    assert (code, result["cards"], result["environment"], result["breaks"]) == (0, [], [], [])
    assert [(one["metric"], one["bearing"]) for one in result["metrics"] if one["bearing"] == "judged"] == [
        ("command/frobs", "judged")
    ]


@pytest.mark.parametrize(("scatter", "code"), [(0.002, 1), (0.15, 0)])
def test_the_samples_decide_whether_a_loss_is_real(rig, scatter, code):
    rig.scatter = scatter
    rig.run("old")
    rig.speeds = {serial: speed * 0.95 for serial, speed in rig.speeds.items()}
    rig.run("new")
    found, result = rig.compare()
    change = next(one for one in result["metrics"] if one["metric"] == "command/frobs")
    assert (found, change["basis"], change["change"]) == (code, "samples", pytest.approx(-0.05))


def test_tight_samples_do_not_make_a_small_difference_between_runs_real(rig):
    rig.scatter = 1e-6
    rig.run("old")
    rig.speeds = {serial: speed * 0.995 for serial, speed in rig.speeds.items()}
    rig.run("new")
    assert rig.compare()[1]["metrics"][0]["status"] == "noise"
    assert rig.compare("--noise", "0%")[1]["metrics"][0]["status"] == "worse"


def test_swapped_cards_are_followed_by_serial_number(rig):
    rig.run("old")
    rig.put(0, 3)
    rig.put(3, 0)
    rig.run("new")
    code, result = rig.compare()
    assert (code, result["parts"], result["environment"]) == (0, [], [])
    assert cards(result) == [
        ("moved", SERIALS[0], "n1 GPU 0", "n1 GPU 3"),
        ("moved", SERIALS[3], "n1 GPU 3", "n1 GPU 0"),
    ]
    shutil.rmtree(rig.gpuvet.folder / "new")
    rig.speeds[SERIALS[3]] *= 0.95
    rig.run("new")
    code, result = rig.compare()
    assert (code, [one["part"] for one in result["parts"]]) == (1, [f"n1 GPU 0 (serial {SERIALS[3]})"])


def test_a_card_is_followed_to_another_node(rig):
    del rig.machine.gpus[1:], rig.machine.cuda_order[1:]
    for folder, host, number in (("old", "a", 0), ("old", "b", 3), ("new", "a", 3), ("new", "b", 0)):
        rig.put(0, number)
        rig.run(f"{folder}/{host}", host=host)
    code, result = rig.compare()
    assert (code, result["metrics"][0]["change"]) == (0, 0)
    assert cards(result) == [("moved", SERIALS[0], "a GPU 0", "b GPU 0"), ("moved", SERIALS[3], "b GPU 0", "a GPU 0")]


def test_a_replacement_is_held_to_the_card_that_it_replaced(rig):
    rig.run("old")
    rig.put(2, 4)
    rig.run("new", host="renamed")
    code, result = rig.compare()
    assert (code, cards(result)) == (1, [("replaced", SERIALS[2], "n1 GPU 2", "renamed GPU 2")])
    assert [one["change"] for one in result["parts"]] == [pytest.approx(120 / 140 - 1)]


def test_a_lost_card_is_named_although_the_ranks_closed_up(rig):
    rig.run("old")
    del rig.machine.gpus[1], rig.machine.cuda_order[3]
    rig.run("new")
    code, result = rig.compare()
    assert (code, result["parts"]) == (1, [])
    assert [(one["kind"], one["parts"]) for one in result["breaks"]] == [
        ("card_gone", [f"n1 GPU 1 (serial {SERIALS[1]})"])
    ]


def test_driver_firmware_libraries_and_parameters_that_differ_are_listed(rig):
    for gpu in rig.machine.gpus:
        gpu["vbios"] = "96.00.74"
    rig.machine.files["proc/sys/kernel/osrelease"] = "6.8.0"
    rig.run("old", {"act": entry(mode={"env": {"HF_TOKEN": "first"}})})
    rig.machine.driver_version = "590.1"
    rig.machine.gpus[2]["vbios"] = "96.00.99"
    rig.machine.files["proc/sys/kernel/osrelease"] = "6.9.1"
    rig.run("new", {"act": entry(parameters={"size": 11}, mode={"env": {"HF_TOKEN": "second"}})})
    edit(rig.gpuvet.folder / "new/nodes/n1/inventory.json", lambda new: new["libraries"].update({"libc.so.6": "9.9"}))
    assert [tuple(one.values()) for one in rig.compare()[1]["environment"]] == [
        ("act $HF_TOKEN", "(hidden)", "(hidden)", ["n1"]),
        ("act --size", "10", "11", ["n1"]),
        ("driver", "580.65.06", "590.1", ["n1"]),
        ("kernel", "6.8.0", "6.9.1", ["n1"]),
        ("libc.so.6", platform.libc_ver()[1], "9.9", ["n1"]),
        ("vbios", "96.00.74", "96.00.99", [f"n1 GPU 2 (serial {SERIALS[2]})"]),
    ]
    assert "driver: 580.65.06 -> 590.1, on n1" in rig.gpuvet("result", "compare", "old", "new").stdout


def test_a_folder_from_before_firmware_was_recorded_still_opens(rig):
    def forget(inventory):
        del inventory["libraries"], inventory["host"]["kernel"]
        for gpu in inventory["gpus"]:
            del gpu["vbios"]

    for gpu in rig.machine.gpus:
        gpu["vbios"] = "96.00.74"
    rig.run("old")
    rig.run("new")
    edit(rig.gpuvet.folder / "old/nodes/n1/inventory.json", forget)
    code, result = rig.compare()
    assert (code, {one["old"] for one in result["environment"]}) == (0, {None})


def test_a_run_folder_can_be_compared_with_a_bare_results_file(rig):
    rig.run("kept")
    rig.run("new")
    shutil.copy(rig.gpuvet.folder / "kept" / "results-summary.jsonl", rig.gpuvet.folder / "old")
    code, result = rig.compare()
    assert (code, result["breaks"], result["cards"], result["metrics"][0]["pairs"]) == (0, [], [], 4)
    assert "old has no inventory" in result["notes"][0]


def test_a_job_that_crashes_after_its_figures_fails_and_a_damaged_inventory_is_named(rig):
    rig.run("old", {"act": entry()})
    rig.run("new", {"act": entry("hello ready figure crash")})
    code, result = rig.compare()
    assert (code, [one["kind"] for one in result["breaks"]]) == (1, ["newly_fails"])
    (rig.gpuvet.folder / "old/nodes/n1/inventory.json").write_text("{")
    done = rig.gpuvet("result", "compare", "old", "old")
    assert done.returncode == 3
    assert "old/nodes/n1/inventory.json" in done.stderr


@pytest.mark.parametrize("damage", ["{", "\0"])
def test_a_damaged_file_is_named_whole_though_its_folder_has_a_colon(rig, damage):
    rig.run("driver: 550")
    (rig.gpuvet.folder / "driver: 550/nodes/n1/inventory.json").write_text(damage)
    done = rig.gpuvet("result", "compare", "driver: 550", "driver: 550", "--json")
    problems = json.loads(done.stdout)["comparisons"][0]["problems"]
    assert "/driver: 550/nodes/n1/inventory.json: node 'n1': " in problems[0]


@pytest.mark.parametrize(
    ("factor", "arguments", "exit_code"), [(1.22, (), 0), (2, (), 1), (1.22, ("--noise", "1%"), 1)]
)
def test_one_tight_run_of_a_host_figure_is_not_held_to_its_own_interval(
    gpuvet, build_dir, factor, arguments, exit_code
):
    """A cloud machine's memory latency moved by 22% between two checks."""
    simulation = Simulation(gpuvet, build_dir, gpus=1)
    for folder, scale in (("old", 1), ("new", factor)):
        simulation.scale("host_latency", scale)
        simulation.check().folder.rename(gpuvet.folder / folder)
    done = gpuvet("result", "compare", "old", "new", *GATE, *arguments)
    assert done.returncode == exit_code, done.stdout


@pytest.mark.parametrize(("name", "new", "exit_code"), [("tcp-bw", 940, 0), ("tcp-bw", 500, 1), ("nccl-bw", 940, 1)])
def test_tcp_may_move_between_single_runs_as_the_hosts_figures_do(gpuvet, name, new, exit_code):
    catalogue = json.loads((ACTOR / "actor.json").read_text()) | {"executable": str(ACTOR / "actor.py")}
    catalogue["benchmarks"] = [catalogue["benchmarks"][0] | {"name": name}]
    (gpuvet.folder / "actor.json").write_text(json.dumps(catalogue))
    for folder, size in (("old", 1000), ("new", new)):
        words = [name, "--script", "hello", "figure", "end", "--size", size, "--output-dir", folder]
        assert gpuvet("benchmark", "run", *words, env={"GPUVET_WORKER_PATH": gpuvet.folder}).returncode == 0
    done = gpuvet("result", "compare", "old", "new", *GATE)
    assert done.returncode == exit_code, done.stdout
