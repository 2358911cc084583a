"""The multi-node entries of `procurement`, driven as milabench's are, on the CPUs of two hosts of the test cluster."""

import json
import subprocess

import pytest
import yaml
from cluster import Cluster, why_unavailable
from fleeting import FleetFolder
from oracle import BUILD, GPUVET, LIBRARIES

KEYS = ("opt-1_3b-multinode", "opt-6_7b-multinode")
SHAPE = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 64, "seq_len": 8}
WORK = {"precision": "fp32", "num_warmup": 1, "no_gpu": True, "num_threads": 1}


# gpuvet runs on the hub, which has no sshd.
@pytest.mark.parametrize(("first", "keys"), [("h001", KEYS), ("hub", KEYS[:1])], ids=["far-manager", "local-manager"])
def test_a_document_joins_the_manager_and_its_worker(tmp_path, first, keys):
    if reason := why_unavailable():
        pytest.skip(reason)
    (tmp_path / "cluster").mkdir()
    with Cluster(tmp_path / "cluster", 2, shared_home=True, visible=[tmp_path, BUILD]) as cluster:
        for name in cluster.names:
            cluster.set_environment(name, LIBRARIES)
        settings = {
            "docker_image": "registry.example/milabench:cuda",
            "worker_user": "root",
            "manager_addr": cluster.addresses[first],
            "manager_port": 10000,
            "worker_addrs": ["h002"],
            "num_machines": 2,
            "capabilities": {"nodes": 2},
            "per_gpu_batch_size": 2,
            "max_train_steps": 3,
            "parameters": SHAPE | WORK,
        }
        document = yaml.safe_dump(dict.fromkeys(keys, settings))
        command = ["env", *(f"{name}={value}" for name, value in LIBRARIES.items()), f"GPUVET_STATE_DIR={tmp_path}"]
        command += [cluster.on_hub(GPUVET), "run", "procurement", "--select", ",".join(keys), "--override", document]
        command += ["--output-dir", "out", "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200, check=False)
        cluster.await_quiet()
    assert done.returncode == 0, done.stdout + done.stderr
    table = json.loads(done.stdout)["score"]
    assert (table["verdict"], table["skipped"], list(table["benchmarks"])) == ("pass", {}, list(keys))
    figures = FleetFolder(tmp_path / "out").summaries()
    manager = figures[settings["manager_addr"]]
    for key, row in table["benchmarks"].items():
        assert (row["n"], row["weight"]) == (1, 10)
        # The batches of both ranks count.
        assert manager[f"{key}/rate"] == pytest.approx(4e3 / manager[f"{key}/step_time"], rel=0.01)
        assert {name for name in figures["h002"] if name.startswith(key)} == {f"{key}/return_code"}
