"""A staged machine for `gpuvet node info`, and made-up answers in the form of the tools that it runs."""

import json
import shlex

from machines import Machine

ADAPTER = "pci0000:60/0000:60:01.0/0000:61:00.0"

UDEV_DIMMS = """E:MEMORY_DEVICE_0_PRESENT=0
E:MEMORY_DEVICE_0_LOCATOR=A0
E:MEMORY_DEVICE_1_SIZE=68719476736
E:MEMORY_DEVICE_1_LOCATOR=A1
E:MEMORY_DEVICE_1_TYPE=DDR5
E:MEMORY_DEVICE_1_SPEED_MTS=4800
E:MEMORY_DEVICE_1_MANUFACTURER=Samsung
E:MEMORY_DEVICE_1_SERIAL_NUMBER=D1
E:MEMORY_DEVICE_1_PART_NUMBER=M321"""


def dimm(slot, size, kind, maker, part):
    return (
        f"Handle 0x1100, DMI type 17, 92 bytes\nMemory Device\n\tSize: {size}\n\tLocator: {slot}\n\tBank Locator: P0\n"
        f"\tType: {kind}\n\tType Detail: Synchronous\n\tSpeed: 4800 MT/s\n\tManufacturer: {maker}\n"
        f"\tSerial Number: S{slot}\n\tPart Number: {part}  \n\n"
    )


DMIDECODE = (
    "# dmidecode 3.4\n\n"
    "Handle 0x0400, DMI type 4, 48 bytes\nProcessor Information\n\tMax Speed: 4000 MHz\n\tCurrent Speed: 2000 MHz\n\n"
    "Handle 0x0B00, DMI type 11, 5 bytes\nOEM Strings\n\tString 1: io.systemd.credential:key=SECRET\n\n"
    + dimm("A1", "64 GB", "DDR5", "Samsung", "M321")
    + dimm("A2", "No Module Installed", "Unknown", "NO DIMM", "NO DIMM")
    + dimm("B1", "64 GB", "DDR5", "Hynix", "HMCG")
)

NVIDIA_SMI = """<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <attached_gpus>2</attached_gpus>
  <gpu id="00000000:1B:00.0">
    <product_name>A &amp; B</product_name>
    <processes><process_info><process_name>serve --key SECRET</process_name></process_info></processes>
  </gpu>
  <gpu id="00000000:23:00.0"><mig_devices>
  </mig_devices></gpu>
</nvidia_smi_log>"""

IBV_DEVINFO = (
    "hca_id:\tmlx5_0\n\tfw_ver:\t\t28.39.1002\n\tdevice_cap_flags:\t0x25\n\t\t\t\tBAD_PKEY_CNTR\n\tports:\t1\n"
    "\t\tport:\t1\n\t\t\tlid:\t7\n"
)


class Described(Machine):
    def __init__(self, gpuvet, build_dir):
        super().__init__(gpuvet.folder / "machine", build_dir, gpus=4)
        self.gpuvet = gpuvet
        self.tools = gpuvet.folder / "tools"
        self.tools.mkdir()
        self.links = {}

    def script(self, name, commands):
        (self.tools / name).write_text(f"#!/bin/sh\n{commands}\n")
        (self.tools / name).chmod(0o755)

    def tool(self, name, output, arguments=""):
        self.script(name, f'[ "$*" = "{arguments}" ] && printf %s {shlex.quote(output)}')

    def add_adapter(self, name, path):
        """An InfiniBand adapter on NUMA node 0, with an interface, at a path below /sys/devices."""
        device = f"sys/devices/{path}"
        adapter, interface = f"{device}/infiniband/{name}", f"{device}/net/ib_{name}"
        port = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)", "lid": "0x1a"}
        port["gids/0"] = "fe80:0000:0000:0000:0c42:a103:0065:4b2a"
        for folder, values in {
            device: {"vendor": "0x15b3", "device": "0x1021", "class": "0x020700", "numa_node": 0},
            adapter: {"fw_ver": "28.39.1002"},
            f"{adapter}/ports/1": port,
            interface: {"type": 32, "flags": "0x1003", "speed": 400000},
        }.items():
            self.files |= {f"{folder}/{file}": value for file, value in values.items()}
        self.links |= {
            f"sys/bus/pci/devices/{path.rpartition('/')[2]}": device,
            f"sys/class/infiniband/{name}": adapter,
            f"sys/class/net/ib_{name}": interface,
            f"{adapter}/device": device,
            f"{interface}/device": device,
            f"{device}/driver": "sys/bus/pci/drivers/mlx5_core",
        }

    def staged(self):
        env = self.environment(PATH=self.tools)
        for link, target in self.links.items():
            (self.sysroot / link).parent.mkdir(parents=True, exist_ok=True)
            (self.sysroot / link).symlink_to(self.sysroot / target)
        return env

    def info(self, *arguments, env=None, code=0):
        done = self.gpuvet("node", "info", "--json", "--output-dir", "out", *arguments, env=env or self.staged())
        assert done.returncode == code, done.stderr
        assert (self.gpuvet.folder / "out" / "sys_info.json").read_text() == done.stdout
        return json.loads(done.stdout)
