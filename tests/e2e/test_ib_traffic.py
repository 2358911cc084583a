"""ib-traffic between nodes that are processes of this machine, each a `gpuvet exec` with a name of its own."""

import json

import pytest
from acting import is_alive
from machines import Machine
from servers import free_port
from single_benchmark import Outcome
from wrapping import perftest_calls, stage_perftest

HEALTHY = {"mlx5_0": 400, "mlx5_1": 320}
STEM = "ib_write_bw_8388608_gpu-to-gpu"


def run_traffic(gpuvet, build_dir, nodes, local_size=1, variables=None, **parameters):
    """`nodes` gives each one's adapters by its name. Gives the outcome of rank 0."""
    entry = {"enable": True, "parameters": parameters}
    (gpuvet.folder / "suite.yaml").write_text(json.dumps({"superbench": {"benchmarks": {"ib-traffic": entry}}}))
    joined = {"WORLD_SIZE": len(nodes) * local_size, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    ranks = []
    for name, adapters in nodes.items():
        machine = Machine(gpuvet.folder / name, build_dir, gpus=1)
        machine.add_ports(len(adapters))
        env = machine.environment() | stage_perftest(gpuvet.folder, adapters) | joined | (variables or {})
        for local in range(local_size):
            ranks.append(env | {"GPUVET_NODE_NAME": name, "RANK": len(ranks), "LOCAL_RANK": local})
    started = [gpuvet.start("exec", "-c", "suite.yaml", "--output-dir", f"out{e['RANK']}", env=e) for e in ranks]
    outputs = [process.communicate(timeout=60) for process in started]
    folder = gpuvet.folder / "out0/benchmarks/ib-traffic/rank0"
    metrics = {name: value for name, (value,) in json.loads((folder / "results.json").read_text())[0]["result"].items()}
    events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    return Outcome(started[0].returncode, "".join(outputs[0]), metrics, events)


def test_pairs_follow_the_ranks_order_and_equal_local_ranks_meet(gpuvet, build_dir):
    nodes = {"b": HEALTHY, "a": HEALTHY, "c_1": HEALTHY | {"mlx5_1": 160}}
    parameters = {"ib_dev": "mlx5_$LOCAL_RANK", "gpu_dev": "$((LOCAL_RANK*2+1))", "numa_dev": "$((LOCAL_RANK/2))"}
    outcome = run_traffic(gpuvet, build_dir, nodes, local_size=2, **parameters)
    assert outcome.exit_code == 0, outcome.output
    pairs = {"0_0:a_c_1": (50, 20), "1_0:b_a": (50, 40), "2_0:b_c_1": (50, 20)}
    expected = {f"{STEM}_{pair}:{lane}": rate for pair, rates in pairs.items() for lane, rate in enumerate(rates)}
    assert outcome.metrics == expected | {"return_code": 0}
    assert {(call["-d"], call["--use_cuda"]) for call in perftest_calls(gpuvet.folder)} == {
        ("mlx5_0", "1"),
        ("mlx5_1", "3"),
    }


def test_two_nodes_get_every_command_and_the_direction_says_which_end_uses_its_gpu(gpuvet, build_dir):
    parameters = {"command": ["ib_read_bw", "ib_send_lat"], "msg_size": 0, "direction": "gpu-to-cpu", "gpu_dev": "auto"}
    outcome = run_traffic(gpuvet, build_dir, {"a": HEALTHY, "b": HEALTHY}, bidirectional=True, **parameters)
    latency = "ib_send_lat_0_gpu-to-cpu_0_0:a_b:0"
    assert outcome.metrics == {"return_code": 0, "ib_read_bw_0_gpu-to-cpu_0_0:a_b:0": 50, latency: 2}
    assert (outcome.figure(latency)["unit"], outcome.figure(latency)["better"]) == ("us", "lower")
    calls = [(c["node"], bool(c["server"]), "--use_cuda_bus_id" in c, "-b" in c) for c in perftest_calls(gpuvet.folder)]
    assert calls == [
        ("a", False, False, True),
        ("b", True, True, True),
        ("a", False, False, False),
        ("b", True, True, False),
    ]


def test_auto_uses_every_adapter_from_one_rank_and_misses_one_that_a_node_lacks(gpuvet, build_dir):
    nodes = {"a": HEALTHY, "b": HEALTHY, "c": {"mlx5_0": 400}}
    outcome = run_traffic(gpuvet, build_dir, nodes, ib_dev="auto", pattern="many-to-one")
    assert (outcome.exit_code, outcome.metrics.pop("return_code"), len(outcome.metrics)) == (3, 35, 12)
    failed = {name.removeprefix(STEM) for name, value in outcome.metrics.items() if value == -1}
    assert failed == {"_0_1:a_c:1", "_1_1:b_c:1", "_2_0:c_a:1", "_2_1:c_b:1"}
    assert "on c, it has 1 active adapter, so none for stream 1" in outcome.messages("problem")


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        ("hang", 124, "from c to a failed: on c, ib_write_bw did not finish within 2.5 s"),
        ("fail", 32, "Completion with error at client; on a, ib_write_bw exited with status 1: Failed to exchange"),
    ],
)
def test_a_failed_pair_is_negative_and_fails_the_job_and_later_pairs_go_on(gpuvet, build_dir, fault, code, message):
    (gpuvet.folder / "pairs").write_bytes(b"\xef\xbb\xbf0,2;\r\n1,0\r\n")
    nodes = {"a": HEALTHY, "b": HEALTHY, "c": {"mlx5_0": fault}}
    # Neither the client's timeout nor the second that its server is then given is a stall.
    outcome = run_traffic(gpuvet, build_dir, nodes, config="pairs", timeout=2.5, stall_timeout=0.8)
    assert outcome.exit_code == 3
    assert outcome.metrics == {"return_code": code, f"{STEM}_0_0:a_c:0": -1, f"{STEM}_1_0:b_a:0": 50}
    assert message in outcome.messages("problem")
    assert not any(is_alive(str(call["pid"])) for call in perftest_calls(gpuvet.folder))


@pytest.mark.parametrize("mode", ["torch.distributed", "mpi"])
def test_it_runs_on_a_fleet_under_a_pattern(gpuvet, build_dir, start_cluster, mode):
    cluster = start_cluster(2, shared_home=True)
    for name in cluster.names:
        machine = Machine(gpuvet.folder / name, build_dir, gpus=1)
        machine.add_ports(2)
        perftest = stage_perftest(gpuvet.folder, HEALTHY) | {"PERFTEST_LISTENS_AT": cluster.addresses[name]}
        cluster.set_environment(name, machine.environment() | perftest)
    modes = [{"name": mode, "proc_num": 2, "pattern": {"type": "pair-wise"}}]
    suite = {"superbench": {"benchmarks": {"ib-traffic": {"enable": True, "modes": modes}}}}
    (gpuvet.folder / "suite.yaml").write_text(json.dumps(suite))
    override = "superbench.benchmarks.ib-traffic.parameters.ib_dev=auto"
    done = gpuvet("run", "-c", "suite.yaml", "-l", cluster.host_list, "--output-dir", "out", "-C", override)
    assert done.returncode == 0, done.stdout + done.stderr
    first = json.loads((gpuvet.folder / "out/results-summary.jsonl").read_text().splitlines()[0])
    assert [first[f"ib-traffic/{STEM}_0_0:h001_h002:{lane}"] for lane in (0, 1)] == [50, 40]


def test_a_perftest_without_cuda_is_named(gpuvet, build_dir):
    outcome = run_traffic(gpuvet, build_dir, {"a": HEALTHY, "b": HEALTHY}, 1, {"PERFTEST_GPU_OPTIONS": ""}, gpu_dev=0)
    assert outcome.metrics == {"return_code": 32, f"{STEM}_0_0:a_b:0": -1}
    assert "built without support for GPU memory" in outcome.messages("problem")


def test_topo_aware_pairs_nodes_by_their_distance(gpuvet, build_dir):
    guids = {name: f"{number:016x}" for number, name in enumerate("abc", 1)}
    (gpuvet.folder / "ibstat").write_text("".join(f"VM_hostname {name}\n{guid}\n" for name, guid in guids.items()))
    links = {"S-a1": ["H-" + guids["a"], "H-" + guids["c"], "S-b1"], "S-b1": ["H-" + guids["b"], "S-a1"]}
    links |= {f"H-{guid}": ["S-b1" if name == "b" else "S-a1"] for name, guid in guids.items()}
    text = ""
    for device, others in links.items():
        text += f'{"Switch" if device[0] == "S" else "Ca"}\t4 "{device}"\t\t# "vertex{device}"\n'
        text += "".join(f'[{port}]\t"{other}"[1]\n' for port, other in enumerate(others, 1)) + "\n"
    (gpuvet.folder / "fabric").write_text(text)
    parameters = {"pattern": "topo-aware", "ibstat": "ibstat", "ibnetdiscover": "fabric", "max_dist": 2}
    outcome = run_traffic(gpuvet, build_dir, dict.fromkeys("abc", HEALTHY), **parameters)
    assert outcome.metrics == {"return_code": 0, f"{STEM}_0_0:a_c:0": 50}, outcome.output


@pytest.mark.parametrize(
    ("names", "parameters", "message"),
    [
        ("a", {}, "too few nodes"),
        ("ab", {"ib_dev": "'$(touch made)'"}, "it would run a command"),
        ("ab", {"gpu_dev": "$((LOCAL_RANK-1))"}, "comes to '-1' for local rank 0"),
        ("ab", {"config": "absent"}, "absent"),
        ("abc", {"config": "triple"}, "is not a pair"),
    ],
)
def test_bad_input_is_told_before_any_pair_runs(gpuvet, build_dir, names, parameters, message):
    (gpuvet.folder / "triple").write_text("0,1,2\n")
    outcome = run_traffic(gpuvet, build_dir, dict.fromkeys(names, HEALTHY), **parameters)
    assert (outcome.exit_code, outcome.metrics) == (3, {"return_code": 1})
    assert message in outcome.messages("problem")
    assert not perftest_calls(gpuvet.folder) and not (gpuvet.folder / "made").exists()
