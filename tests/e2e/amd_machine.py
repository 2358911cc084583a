"""Stages a machine with AMD GPUs, in the files and units of the kernel's documentation of amdgpu.

machine = AmdMachine(tmp_path / "machine", build_dir)
machine.cards[1]["files"]["ras/umc_err_count"] = "ue: 2\\nce: 0"

A file set to None is absent. With `nvidia_gpus`, the machine has those of machines.py too.
"""

import os

from machines import Machine

GIB = 1 << 30
HWMON = "hwmon/hwmon3"
VARIABLES = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPUVET_VENDOR")


def mi210(number):
    sensors = {"temp1_input": 41_000 + 1000 * number, "temp2_input": 47_000, "temp3_input": 52_000}
    sensors |= {"temp1_crit": 100_000, "temp2_crit": 100_000, "temp3_crit": 94_000}
    sensors |= {"power1_average": 42_000_000, "power1_cap": 300_000_000, "power1_cap_default": 300_000_000}
    sensors |= {"freq1_input": 800_000_000, "freq2_input": 1_600_000_000}
    return {
        "pci_address": f"0000:{0xC8 + 8 * number:02x}:00.0",
        # Above 2^63, as half of the real ones are.
        "unique_id": 0xC0FFEE0000000000 + (number << 32),
        "driver": "amdgpu",
        "hive": 7,
        "partitions": 1,
        "has_render_node": True,
        "on_bus": True,
        # Of the link to the slot. The one inside the card is always at its best.
        "width": 16,
        "files": {
            "vendor": "0x1002",
            "device": "0x740f",
            "class": "0x038000",
            "numa_node": 0,
            "config": bytes.fromhex("02100f74 06041000 02008003").ljust(64, b"\0"),
            "serial_number": f"69223100{number}",
            "product_number": "102-D67301-00",
            "vbios_version": "113-D67301-063",
            "gpu_busy_percent": 0,
            "mem_busy_percent": 0,
            "mem_info_vram_total": 64 * GIB,
            "mem_info_vram_used": 10 << 20,
            "pcie_replay_count": 0,
            "ras/umc_err_count": "ue: 0\nce: 3\nde: 0",
            "ras/gfx_err_count": "ue: 0\nce: 1",
            "ras/xgmi_wafl_err_count": "ue: 0\nce: 0",
            "ras/gpu_vram_bad_pages": b"",
            **{f"{HWMON}/{name}": value for name, value in sensors.items()},
        },
    }


def radeon(number, integrated=False):
    card = mi210(number) | {"hive": 0, "unique_id": 0}
    card["files"] = {name: value for name, value in card["files"].items() if not name.startswith("ras/")}
    card["files"] |= {"device": "0x744c", "class": "0x030000", f"{HWMON}/in1_input": 1000 if integrated else None}
    return card


def uuid_of(card):
    return f"GPU-{card['unique_id']:016x}" if card["unique_id"] else f"GPU-{card['pci_address']}"


class AmdMachine(Machine):
    def __init__(self, folder, build_dir, cards=2, nvidia_gpus=0):
        super().__init__(folder, build_dir, nvidia_gpus)
        if not nvidia_gpus:
            self.remove_driver()
        # In the order of ROCm's topology.
        self.cards = [mi210(number) for number in range(cards)]
        self.has_kfd = True

    def uuid(self, number):
        return uuid_of(self.cards[number])

    def amdgpu(self, number, text, age=60):
        self.log(f"amdgpu {self.cards[number]['pci_address']}: {text}", age)

    def environment(self, **variables):
        return super().environment(**dict.fromkeys(name for name in VARIABLES if name in os.environ) | variables)

    def _write_sysroot(self):
        super()._write_sysroot()
        self._write("sys/module/amdgpu/version", "6.8.5")
        self._write("sys/class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 64\nsimd_count 0")
        (self.sysroot / "sys/class/kfd/kfd/proc").mkdir(exist_ok=True)
        if self.has_kfd:
            self._write("dev/kfd", b"")
        node = 1
        for card in self.cards:
            if card["on_bus"]:
                self._write_card(card, node)
            for partition in range(card["partitions"] if card["driver"] == "amdgpu" else 0):
                self._write_node(card, node, partition)
                node += 1

    def _write_card(self, card, node):
        """A root port, the two bridges of the card's own switch, and the GPU."""
        bus = int(card["pci_address"].split(":")[1], 16)
        root_port = f"sys/devices/pci0000:{bus - 3:02x}/0000:{bus - 3:02x}:01.0"
        edge = f"{root_port}/0000:{bus - 2:02x}:00.0"
        inner = f"{edge}/0000:{bus - 1:02x}:00.0"
        gpu = f"{inner}/{card['pci_address']}"
        for folder in (root_port, edge, inner, gpu):
            self._write(f"{folder}/vendor", "0x1022" if card["unique_id"] or folder == root_port else "0x1002")
            self._write_pcie_link(folder, "max", 4, 16)
            self._write_pcie_link(folder, "current", 4, card["width"] if folder in (root_port, edge) else 16)
        for name, content in (card["files"] | {f"drm/renderD{127 + node}/dev": ""}).items():
            if content is not None:
                self._write(f"{gpu}/{name}", content)
        self._link(f"sys/bus/pci/devices/{card['pci_address']}", self.sysroot / gpu)
        if card["driver"]:
            self._link(f"{gpu}/driver", self.sysroot / "sys/bus/pci/drivers" / card["driver"])

    def _write_node(self, card, node, partition):
        folder = f"sys/class/kfd/kfd/topology/nodes/{node}"
        properties = {
            "simd_count": 416 // card["partitions"],
            "simd_per_cu": 4,
            "gfx_target_version": 90010,
            "location_id": int(card["pci_address"].split(":")[1], 16) << 8 | partition,
            "domain": 0,
            "drm_render_minor": 127 + node,
            "hive_id": card["hive"],
            "max_engine_clk_fcompute": 1700,
            "unique_id": card["unique_id"],
        }
        self._write(f"{folder}/properties", "\n".join(f"{name} {value}" for name, value in properties.items()))
        self._write(f"{folder}/gpu_id", 1000 + node)
        self._write(f"{folder}/mem_banks/0/properties", f"heap_type 1\nsize_in_bytes {64 * GIB // card['partitions']}")
        if card["has_render_node"]:
            self._write(f"dev/dri/renderD{127 + node}", b"")
