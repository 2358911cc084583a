"""Fleets of 8-GPU nodes for `gpuvet result outliers`, as messy as real ones.

    fleet = Fleet(gpuvet, nodes=40)
    fleet.scale(3, COMPUTE, 0.88, gpu=5)
    assert fleet.judge().failed == {"n003"}

Each GPU is up to 1.5% off in all its compute, and each reading has the noise of Student's t with 3 degrees of freedom.
"""

import json
import math
import random
import re
from itertools import permutations

GPUS = 8
COMPUTE = "gemm|train"
# An A100 beside an H100.
OLDER_MODEL = {"fp64": 0.55, "fp32": 0.38, "fp16": 0.45, "fp8": 0.2, "h2d|d2h": 0.47, "d2d": 0.6, "nccl|gpu-copy": 0.7}

# A stem's healthy value and noise.
BY_RANK = {
    **{f"gemm-flops/{name}_flops": (rate, 0.002) for name, rate in {"fp64": 31e3, "fp32": 49e3, "fp16": 620e3}.items()},
    **{f"cublaslt-gemm/{name}_0_{m}_8192_8192_flops": (700, 0.008) for name in ("fp8", "fp16") for m in range(1, 7)},
    **{f"mem-bw/{name}_bw": (rate, 0.004) for name, rate in {"h2d": 55, "d2h": 54, "d2d": 2600}.items()},
    "kernel-launch/wall_time": (0.01, 0.02),
    **{f"ib-loopback/ib_write_bw_{size}": (46, 0.005) for size in (4096, 65536, 8388608)},
}
BY_NODE = {
    **{f"nccl-bw:default/allreduce_{2**p}_busbw": (470, 0.01) for p in range(26, 32)},
    **{f"nccl-bw:default/allreduce_{2**p}_time": (2**p / 27e4, 0.01) for p in range(26, 32)},
    **{
        f"gpu-copy-bw/gpu{a}_to_gpu{b}_{way}_by_sm_bw": (370, 0.003)
        for a, b in permutations(range(GPUS), 2)
        for way in ("read", "write")
    },
    "model-benchmarks:gpt/pytorch-gpt2/fp16_train_step_time": (170, 0.005),
    "model-benchmarks:gpt/pytorch-gpt2/fp16_train_throughput": (188, 0.005),
}


def name_of(node):
    return f"n{node:03}"


def names_of(nodes):
    return {name_of(node) for node in nodes}


def at_speed(name, value, factor):
    return value / factor if "_time" in name else value * factor


class Judged:
    def __init__(self, done):
        self.stdout, self.stderr = done.stdout, done.stderr
        document = json.loads(done.stdout)
        self.outcome = (document["verdict"], done.returncode)
        self.all = document["findings"]
        self.failed, self.passed = self.nodes(status="fail"), self.nodes(status="pass")

    def __repr__(self):
        return json.dumps([one for one in self.all if one["status"] != "pass"], indent=1)[:4000]

    def findings(self, **fields):
        return [finding for finding in self.all if fields.items() <= finding.items()]

    def nodes(self, **fields):
        return {finding["node"] for finding in self.findings(**fields)}

    def the(self, **fields):
        found = self.findings(**fields)
        assert len(found) == 1, self
        return found[0]


def judge(gpuvet, *arguments):
    return Judged(gpuvet("result", "outliers", "--json", *arguments))


class Fleet:
    def __init__(self, gpuvet, nodes=40, seed=0, heavy_tails=True):
        self.gpuvet = gpuvet
        self.file = gpuvet.folder / "fleet" / "results-summary.jsonl"
        self.file.parent.mkdir(exist_ok=True)
        self.random = random.Random(seed)
        self.heavy_tails = heavy_tails
        self.rows = [self._healthy_row() | {"node": name_of(node)} for node in range(nodes)]

    def scale(self, nodes, pattern, factor, gpu=None):
        """Changes the speeds whose names have the pattern. One GPU also sets the pace of what all do together."""
        for node in [nodes] if isinstance(nodes, int) else nodes:
            row = self.rows[node]
            for name in row:
                rank = re.search(r":(\d+)$", name)
                is_other_gpu = gpu is not None and rank and int(rank[1]) != gpu
                if re.search(pattern, name) and not is_other_gpu and not re.search("return_code|^node$", name):
                    row[name] = at_speed(name, row[name], factor)

    def overwrite(self, nodes, pattern, value):
        """Puts the value in place of the figures whose names have the pattern. The return codes stay."""
        for node in nodes:
            row = self.rows[node]
            row.update({name: value for name in row if re.search(pattern, name) and "return_code" not in name})

    def make_older(self, nodes):
        for pattern, factor in OLDER_MODEL.items():
            self.scale(nodes, pattern, factor)

    def remove(self, node, pattern):
        self.rows[node] = {name: value for name, value in self.rows[node].items() if not re.search(pattern, name)}

    def folder(self, node):
        folder = self.file.parent / "nodes" / name_of(node)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def describe(self, nodes, model="NVIDIA H100", driver="550.54", cpu="Xeon", of_gpu=None):
        """Writes SuperBench's sys_info.json. `of_gpu` has further fields by a GPU's number."""
        for node in nodes:
            gpus = [
                {
                    "product_name": model,
                    "uuid": f"GPU-{node}-{gpu}",
                    "serial": f"S{node}-{gpu}",
                    "vbios_version": "96.00",
                }
                | link_of_width(16)
                | (of_gpu or {}).get(gpu, {})
                for gpu in range(GPUS)
            ]
            info = {"CPU": {"Model name": cpu}, "Accelerator": {"nvidia_info": {"driver_version": driver, "gpu": gpus}}}
            (self.folder(node) / "sys_info.json").write_text(json.dumps(info))

    def set_steps(self, node, steps):
        """The samples of the model's step time, in SuperBench's results.json."""
        job = self.folder(node) / "benchmarks" / "model-benchmarks:gpt" / "rank0"
        job.mkdir(parents=True, exist_ok=True)
        result = {
            "name": "model-benchmarks:gpt/pytorch-gpt2",
            "raw_data": {"fp16_train_step_time": [steps], "log": ["text"]},
            "result": {"fp16_train_step_time": [sum(steps) / len(steps)]},
            "reduce_op": {"fp16_train_step_time": None},
        }
        (job / "results.json").write_text(json.dumps([None, result]))

    def lines(self):
        return [json.dumps(row) for row in self.rows]

    def write(self):
        self.file.write_text("\n".join(self.lines()) + "\n")
        return self.file

    def judge(self, *arguments):
        return judge(self.gpuvet, self.write(), *arguments)

    def _noise(self, size):
        spread = math.sqrt(self.random.gammavariate(1.5, 2 / 3)) if self.heavy_tails else 1
        return math.exp(size * self.random.gauss(0, 1) / spread)

    def _healthy_row(self):
        offsets = [1 + self.random.uniform(-0.015, 0.015) for _ in range(GPUS)]
        row = {}
        for stems, ranks in ((BY_RANK, range(GPUS)), (BY_NODE, [None])):
            for stem, (value, noise) in stems.items():
                for rank in ranks:
                    suffix = "" if rank is None else f":{rank}"
                    offset = min(offsets) if rank is None else offsets[rank]
                    row[f"{stem.rpartition('/')[0]}/return_code{suffix}"] = 0
                    factor = self._noise(noise) * (offset if re.search(COMPUTE, stem) else 1)
                    row[stem + suffix] = at_speed(stem, value, factor)
        return row


def link_of_width(lanes):
    return {"pci": {"pci_gpu_link_info": {"link_widths": {"current_link_width": f"{lanes}x"}}}}
