"""Stages a GPU machine: a GPUVET_SYSROOT, and the file that drives the fake NVML and CUDA of tests/fakes.

    machine = Machine(tmp_path / "machine", build_dir)
    machine.gpus[3]["link_width"] = 8
    machine.gpus[5]["faults"]["nvmlDeviceGetSerial"] = HANG
    subprocess.run([...], env=machine.environment())

A field set to None is "not supported". After a change, `save()` shows it to programs that are already running.
"""

import json
import os
import shutil
import struct
import uuid
from pathlib import Path

MIB = 1 << 20

# Values for "faults", which map a function's name to what it does instead of answering.
HANG = "hang"
NOT_SUPPORTED = 3
NO_PERMISSION = 4
DRIVER_NOT_LOADED = 9
GPU_IS_LOST = 15
VERSION_MISMATCH = 18
UNKNOWN_ERROR = 999

# NVML's numbers for fields.
NVLINK_REPLAYS = 161
NVLINK_RECOVERIES = 162
NVLINK_CRC = 163
RECOVERY_ACTION = 230

LINK_SPEEDS = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0", 6: "64.0"}


def make_uuid(prefix, name):
    return f"{prefix}-{uuid.uuid5(uuid.NAMESPACE_OID, name)}"


def h100(index, numa_node):
    return {
        "uuid": make_uuid("GPU", str(index)),
        "name": "NVIDIA H100 80GB HBM3",
        "serial": f"16500000000{index:02}",
        "pci_address": f"0000:{0x1B + 8 * index:02x}:00.0",
        "compute_capability": 90,
        "sm_count": 132,
        "cores_per_sm": 128,
        "max_sm_clock_mhz": 1980,
        "max_memory_clock_mhz": 2619,
        "memory_bus_bits": 5120,
        "memory_bytes": 81559 * MIB,
        "reserved_memory_bytes": 480 * MIB,
        "ecc_enabled": True,
        "compute_mode": 0,
        "power_limit_w": 700,
        "default_power_limit_w": 700,
        "card_generation": 5,
        "card_width": 16,
        "slot_generation": 5,
        "slot_width": 16,
        # Live readings.
        "sm_clock_mhz": 1980,
        "memory_clock_mhz": 2619,
        "power_w": 120,
        "temperature_c": 40,
        "clock_events": 0,
        "link_generation": 5,
        "link_width": 16,
        "utilization_percent": 0,
        "used_memory_bytes": 0,
        "processes": [],
        "lists_caller": False,
        # Errors and links. An H100 remaps rows, where older cards retire pages.
        "ecc_corrected_volatile": 0,
        "ecc_uncorrected_volatile": 0,
        "ecc_corrected_aggregate": 0,
        "ecc_uncorrected_aggregate": 0,
        "sram_threshold_exceeded": False,
        "remapped_correctable": 0,
        "remapped_uncorrectable": 0,
        "remap_pending": False,
        "remap_failed": False,
        "retired_single_bit": None,
        "retired_double_bit": None,
        "retirement_pending": None,
        "pcie_replays": 0,
        "nvlinks": [True] * 18,
        "fabric_state": 3,
        "fabric_status": 0,
        "fabric_health_mask": 0,
        # For nvmlDeviceGetFieldValues: a value, or one for each link.
        "fields": {RECOVERY_ACTION: 0} | {field: [0] * 18 for field in (NVLINK_REPLAYS, NVLINK_RECOVERIES, NVLINK_CRC)},
        # Who knows of it.
        "in_nvml": True,
        "in_cuda": True,
        "on_bus": True,
        "in_proc": True,
        "has_node": True,
        # Only in sysfs and /proc. The upstream link is a generation and a width.
        "driver": "nvidia",
        "answers_on_bus": True,
        "excluded": False,
        "upstream_link": (5, 16),
        "upstream_max_link": None,  # As the upstream link.
        "acs_control": 0,
        "iommu": None,
        "numa_node": numa_node,
        "faults": {},
    }


def connectx(number):
    counters = "link_downed local_link_integrity_errors excessive_buffer_overrun_errors symbol_error"
    counters += " link_error_recovery port_rcv_errors port_xmit_discards port_rcv_packets"
    return {
        "name": f"mlx5_{number}",
        "pci_address": f"0000:{0x9B + 8 * number:02x}:00.0",
        "board_id": "MT_0000000838",
        # By their path in the port's folder.
        "files": {
            "state": "4: ACTIVE",
            "phys_state": "5: LinkUp",
            "rate": "400 Gb/sec (4X NDR)",
            "link_layer": "InfiniBand",
            "hw_counters/rnr_nak_retry_err": 0,
            **{f"counters/{name}": 0 for name in counters.split()},
        },
        **dict.fromkeys(("card_generation", "slot_generation", "link_generation"), 5),
        **dict.fromkeys(("card_width", "slot_width", "link_width"), 16),
        "upstream_link": (5, 16),
        "upstream_max_link": None,
        "acs_control": 0,
    }


def bridge_config(acs_control):
    """Two extended capabilities, AER and then ACS. Without root, which None stands for, only 64 bytes can be read."""
    if acs_control is None:
        return bytes(64)
    aer = struct.pack("<I", 0x148 << 20 | 0x10001).ljust(0x48, b"\0")
    return (bytes(0x100) + aer + struct.pack("<IHH", 0x1000D, 0x7F, acs_control)).ljust(4096, b"\0")


class Machine:
    def __init__(self, folder, build_dir, gpus=8):
        self.folder = Path(folder)
        self.sysroot = self.folder / "sysroot"
        self.fakes = Path(build_dir) / "tests" / "fakes"
        self.gpus = [h100(index, 2 * index // gpus) for index in range(gpus)]
        self.cuda_order = list(range(gpus))
        # Folders of tests/fakes; "old_nvml" lacks the newer functions.
        self.libraries = ["nvml", "cuda"]
        self.module_loaded = True
        self.driver_version = "580.65.06"
        self.cuda_version = 13000
        self.virtual = False
        self.container = False
        self.faults = {}
        self.process_names = {}
        self.boot_id = "3b1f6c1e-0000-4000-8000-000000000001"
        self.uptime = 100_000.0
        # Pairs of a time since boot and a message; None if it cannot be read.
        self.kernel_log = [(0, "Linux version 6.8.0")]
        self.ports = []
        # More files for the sysroot, by their path in it.
        self.files = {}

    def add_process(self, index, pid, name, memory_bytes=1024 * MIB):
        self.gpus[index]["processes"].append({"pid": pid, "memory_bytes": memory_bytes})
        self.gpus[index]["used_memory_bytes"] += memory_bytes
        self.process_names[str(pid)] = name

    def log(self, message, age=60):
        self.kernel_log.append((self.uptime - age, message))

    def xid(self, index, code, text="pid=4242, name=python", age=60):
        self.log(f"NVRM: Xid (PCI:{self.gpus[index]['pci_address'][:-2]}): {code}, {text}", age)

    def add_ports(self, count):
        """Adds InfiniBand adapters of one active port each, with nvidia_peermem, and returns all the ports."""
        self.ports += [connectx(number) for number in range(len(self.ports), len(self.ports) + count)]
        self.files["proc/modules"] = "nvidia_peermem 16384 0 - Live 0x0000000000000000"
        return self.ports

    def partition(self, index, count):
        """Turns MIG on, with `count` slices of 1g.10gb, and returns them."""
        gpu = self.gpus[index]
        gpu["slices"] = [
            {
                "uuid": make_uuid("MIG", f"{index}/{place}"),
                "name": f"{gpu['name']} MIG 1g.10gb",
                "sm_count": 16,
                "memory_bus_bits": 640,
                "memory_bytes": 9984 * MIB,
                "reserved_memory_bytes": 0,
                "used_memory_bytes": 0,
                "processes": [],
            }
            for place in range(count)
        ]
        return gpu["slices"]

    def bind(self, index, driver):
        """Gives a GPU to another kernel driver, or to none."""
        self.gpus[index].update(driver=driver, in_nvml=False, in_cuda=False, in_proc=False, has_node=False)

    def withhold(self, index):
        """Hides a GPU as a device cgroup or a container does."""
        self.gpus[index].update(in_nvml=False, in_cuda=False, has_node=False)

    def lose(self, index):
        """Makes a GPU fall off the bus."""
        self.gpus[index].update(in_cuda=False, answers_on_bus=False)
        self.gpus[index]["faults"]["nvmlDeviceGetHandleByIndex_v2"] = GPU_IS_LOST

    def remove_driver(self):
        self.libraries = []
        self.module_loaded = False
        for index in range(len(self.gpus)):
            self.bind(index, None)

    def environment(self, **variables):
        """Writes the machine out, and returns a whole environment to run in, with `variables` added."""
        self.save()
        self._write_sysroot()
        inherited = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
        return {
            **inherited,
            "GPUVET_SYSROOT": str(self.sysroot),
            "GPUVET_FAKE_DRIVER": str(self.folder / "driver.json"),
            "LD_LIBRARY_PATH": self._library_path(),
            **variables,
        }

    def save(self):
        state = {
            "driver_version": self.driver_version,
            "cuda_version": self.cuda_version,
            "cuda_order": self.cuda_order,
            "faults": self.faults,
            "process_names": self.process_names,
            "gpus": [{"bus_id": gpu["pci_address"].upper(), **gpu} for gpu in self.gpus],
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / "driver.json.new"
        draft.write_text(json.dumps(state))
        draft.replace(self.folder / "driver.json")

    def _library_path(self):
        # The loader gives up at an empty file, which keeps it from the real driver of a machine that has one.
        blanks = self.folder / "no-driver"
        blanks.mkdir(exist_ok=True)
        for library in ("libnvidia-ml.so.1", "libcuda.so.1"):
            (blanks / library).touch()
        folders = [*(self.fakes / name for name in self.libraries), blanks, os.environ.get("LD_LIBRARY_PATH")]
        return ":".join(str(folder) for folder in folders if folder)

    def _write(self, path, content):
        file = self.sysroot / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())

    def _link(self, path, target):
        link = self.sysroot / path
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)

    def _write_sysroot(self):
        if self.sysroot.exists():
            shutil.rmtree(self.sysroot)
        flags = "fpu hypervisor avx2" if self.virtual else "fpu avx2"
        self._write("proc/cpuinfo", f"processor\t: 0\nmodel\t\t: 143\nmodel name\t: Staged CPU\nflags\t\t: {flags}")
        self._write("proc/meminfo", "MemTotal:        4194304 kB\nMemAvailable:    2097152 kB")
        self._link("proc/self/ns/pid", "pid:[4026532500]" if self.container else "pid:[4026531836]")
        self._write("sys/bus/pci/devices/0000:00:00.0/vendor", "0x8086")
        self._write("proc/uptime", f"{self.uptime:.2f} 0.00")
        self._write("proc/sys/kernel/random/boot_id", self.boot_id)
        if self.kernel_log is not None:
            records = enumerate(sorted(self.kernel_log, key=lambda record: record[0]))
            self._write("dev/kmsg", "\n".join(f"4,{n},{time * 1e6:.0f},-;{text}" for n, (time, text) in records))
        for port in self.ports:
            self._write_adapter(port)
        if self.module_loaded:
            self._write("sys/module/nvidia/version", self.driver_version)
        for minor, gpu in enumerate(self.gpus):
            if gpu["on_bus"]:
                self._write_pci_device(gpu)
            if gpu["has_node"]:
                self._write(f"dev/nvidia{minor}", b"")
            if gpu["in_proc"]:
                self._write(
                    f"proc/driver/nvidia/gpus/{gpu['pci_address']}/information",
                    f"Model: \t\t {gpu['name']}\nGPU UUID: \t {gpu['uuid']}\nDevice Minor: \t {minor}\n"
                    f"GPU Excluded:\t {'Yes' if gpu['excluded'] else 'No'}",
                )
        for path, content in self.files.items():
            self._write(path, content)

    def _write_pcie_link(self, device, kind, generation, width):
        self._write(f"{device}/{kind}_link_speed", f"{LINK_SPEEDS[generation]} GT/s PCIe" if generation else "Unknown")
        self._write(f"{device}/{kind}_link_width", width or 255)

    def _write_pci_path(self, device):
        """A root port, a switch's upstream and downstream ports, and the card, whose folder it returns."""
        address = device["pci_address"]
        bus = int(address.split(":")[1], 16)
        root_port = f"sys/devices/pci0000:{bus - 3:02x}/0000:{bus - 3:02x}:01.0"
        switch = f"{root_port}/0000:{bus - 2:02x}:00.0"
        port = f"{switch}/0000:{bus - 1:02x}:00.0"
        card = f"{port}/{address}"
        for bridge in (root_port, switch):
            self._write_pcie_link(bridge, "current", *device["upstream_link"])
            self._write_pcie_link(bridge, "max", *(device["upstream_max_link"] or device["upstream_link"]))
        for end in (port, card):
            self._write_pcie_link(end, "current", device["link_generation"], device["link_width"])
        self._write_pcie_link(port, "max", device["slot_generation"], device["slot_width"])
        self._write_pcie_link(card, "max", device["card_generation"], device["card_width"])
        self._write(f"{port}/config", bridge_config(device["acs_control"]))
        self._link(f"sys/bus/pci/devices/{address}", self.sysroot / card)
        return card

    def _write_adapter(self, port):
        card = self._write_pci_path(port)
        self._write(f"{card}/vendor", "0x15b3")
        self._write(f"{card}/device", "0x1021")
        self._write(f"{card}/class", "0x020700")
        adapter = f"{card}/infiniband/{port['name']}"
        self._write(f"{adapter}/board_id", port["board_id"])
        for path, content in port["files"].items():
            self._write(f"{adapter}/ports/1/{path}", content)
        self._link(f"sys/class/infiniband/{port['name']}", self.sysroot / adapter)

    def _write_pci_device(self, gpu):
        card = self._write_pci_path(gpu)
        if gpu["iommu"]:
            self._write(f"{card}/iommu_group/type", gpu["iommu"])
        self._write(f"{card}/vendor", "0x10de")
        self._write(f"{card}/class", "0x030200")
        self._write(f"{card}/numa_node", gpu["numa_node"])
        header = bytes.fromhex("de103023 06041000 a1000203").ljust(64, b"\0")
        self._write(f"{card}/config", header if gpu["answers_on_bus"] else b"\xff" * 64)
        if gpu["driver"]:
            self._link(f"{card}/driver", self.sysroot / "sys/bus/pci/drivers" / gpu["driver"])
