"""Runs gpuvet's networks through tests/probe/torch_probe.cpp, to compare them with a reference in Python."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

BUILD = Path(os.environ.get("GPUVET_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
GPUVET = BUILD / "bin/gpuvet"
PROBE = BUILD / "tests/torch_probe"
LIBRARIES = {"LD_LIBRARY_PATH": f"{Path(torch.__file__).parent / 'lib'}:{os.environ.get('LD_LIBRARY_PATH', '')}"}

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
# As keywords of Probe's methods: @pytest.mark.parametrize("where", PLACES), and then **where.
PLACES = [
    pytest.param({"device": "cpu"}, id="cpu"),
    pytest.param({"device": "cuda:0", "engine": "graph"}, id="gpu", marks=needs_gpu),
]


class ProbeError(Exception):
    pass


@dataclass
class Found:
    answer: dict
    tensors: dict

    def __getitem__(self, name):
        """`logits`, `loss` or `losses`."""
        return self.tensors[name]

    def under(self, prefix):
        return {name.removeprefix(prefix): t for name, t in self.tensors.items() if name.startswith(prefix)}

    @property
    def gradients(self):
        return self.under("gradient/")

    @property
    def values(self):
        """The buffers, and after training the parameters too."""
        return self.under("value/")

    @property
    def outputs(self):
        """Of an objective's phase."""
        return self.numbered("output/")

    @property
    def batch(self):
        """Of an objective, as floats."""
        return self.numbered("batch/")

    def numbered(self, prefix):
        return [t for _, t in sorted(self.under(prefix).items(), key=lambda item: int(item[0]))]


def save(tensors, path):
    save_file({name: t.detach().cpu().clone().contiguous() for name, t in tensors.items() if t is not None}, path)


def request_for(folder, action, model, weights, inputs, config=None, device="cpu", **options):
    """`weights` is a state dict or a checkpoint's folder. `options` are such as engine and precision."""
    if isinstance(weights, dict):
        save(weights, folder / "model.safetensors")
        weights = folder
    save(inputs, folder / "input")
    files = {"weights": str(weights or ""), "input": str(folder / "input"), "output": str(folder / "output")}
    return {"action": action, "model": model, "config": config or {}, "device": device, **files, **options}


class Probe:
    """One process for all tests, since loading LibTorch takes longer than most of them."""

    def __init__(self, folder):
        self.folder = folder
        self.process = None

    def close(self):
        if self.process:
            self.process.communicate()

    def ask(self, request):
        if self.process is None or self.process.poll() is not None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = subprocess.Popen([PROBE], env=os.environ | LIBRARIES, text=True, **pipes)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, f"the probe ended with status {self.process.wait()}"
        answer = json.loads(line)
        if "error" in answer:
            raise ProbeError(answer["error"])
        return answer

    def found(self, request):
        answer = self.ask(request)
        output = Path(request["output"] + "0")
        tensors = load_file(output)
        output.unlink()
        return Found(answer, tensors)

    def count(self, model, config=None):
        return self.ask({"action": "count", "model": model, "config": config or {}, "device": "meta"})["parameters"]

    def run(self, model, weights, values, labels=None, mask=None, training=False, **options):
        """One pass without dropout. With labels it also gives the loss and the gradients."""
        inputs = {"values": values, "labels": labels, "mask": mask}
        inputs = {name: t[None] for name, t in inputs.items() if t is not None}
        return self.found(request_for(self.folder, "pass", model, weights, inputs, training=training, **options))

    def train(self, model, weights, values, labels, mask=None, **options):
        """A step for each of values[0], values[1], ... `options` may have learning_rate and optimizer."""
        inputs = {"values": values, "labels": labels, "mask": mask}
        return self.found(request_for(self.folder, "train", model, weights, inputs, **options))

    def assess(self, objective, weights, batch, **options):
        """What each phase of an objective found, all from the same weights: loss, outputs and the gradients that it
        trains. `batch` is a list of tensors, or the size of one that the objective makes. `options` may have dropout
        and seed. With the engine `graph`, a GPU gives what a replay of the captured passes found."""
        inputs = {} if isinstance(batch, int) else {str(place): t for place, t in enumerate(batch)}
        options |= {} if inputs else {"batch_size": batch}
        found = self.found(request_for(self.folder, "assess", objective, weights, inputs, **options))
        shared = {name: t for name, t in found.tensors.items() if not name[0].isdigit()}
        return [Found(found.answer, shared | found.under(f"{phase}/")) for phase in range(len(found.answer["phases"]))]


def distance(ours, theirs):
    ours, theirs = ours.detach().cpu().double(), theirs.detach().cpu().double()
    assert ours.shape == theirs.shape
    return float((ours - theirs).norm() / theirs.norm())


def assert_same_tensors(ours, theirs, tolerance):
    """Each relative to its own size, except those that are next to nothing beside the rest."""
    assert ours.keys() == theirs.keys()
    theirs = {name: t.detach().cpu().double() for name, t in theirs.items()}
    floor = 1e-2 * float(torch.stack([t.norm() for t in theirs.values()]).median())
    errors = {name: float((ours[name] - t).norm()) / max(float(t.norm()), floor) for name, t in theirs.items()}
    assert {name: error for name, error in errors.items() if not error < tolerance} == {}
