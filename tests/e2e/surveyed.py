"""A staged machine of four GPUs that runs the survey on itself."""

import json
import subprocess

import pytest
from machines import (
    Machine,
)

LIBRARIES = pytest.mark.parametrize("libraries", [["nvml", "cuda"], ["nvml"], ["cuda"]], ids="+".join)
WITH_NVML = pytest.mark.parametrize("libraries", [["nvml", "cuda"], ["nvml"]], ids="+".join)


class Surveyed(Machine):
    def __init__(self, folder, build_dir):
        super().__init__(folder, build_dir, gpus=4)
        self.program = build_dir / "libexec" / "gpuvet" / "gpuvet-survey"

    def survey(self, visible=None, environment=None):
        environment = environment or self.environment()
        if visible is not None:
            environment["CUDA_VISIBLE_DEVICES"] = visible
        output = subprocess.run([self.program], env=environment, capture_output=True, timeout=60, check=True).stdout
        *steps, last = map(json.loads, output.splitlines())
        assert all(step["unfinished"] for step in steps)
        assert last["unfinished"] == ""
        return last

    def sort(self, visible=None, environment=None):
        """The granted GPUs in order, and the states of the others, all by their place in `gpus`."""
        inventory = self.survey(visible, environment)
        place = {gpu["pci_address"]: index for index, gpu in enumerate(self.gpus)}
        states = {place[gpu["pci_address"]]: gpu["state"] for gpu in inventory["absent"]}
        assert len(states) == len(inventory["absent"])
        assert all(gpu["detail"] for gpu in inventory["absent"])
        return [place[gpu["pci_address"]] for gpu in inventory["gpus"]], states

    def uuids(self, *indices):
        return ",".join(self.gpus[index]["uuid"] for index in indices)


def all_in(state, *indices):
    return dict.fromkeys(indices, state)


def column(rows, key):
    return [row[key] for row in rows]
