"""`gpuvet node info` on staged machines. Its PATH has only the tools that a test puts there."""

import json
import re
import shutil
import signal
import subprocess

import pytest
from acting import is_alive, wait_until
from machines import GPU_IS_LOST, HANG, NOT_SUPPORTED, UNKNOWN_ERROR
from node_facts import ADAPTER, DMIDECODE, IBV_DEVINFO, NVIDIA_SMI, UDEV_DIMMS, Described

# From SuperBench's description of the file.
KEYS = {
    "System": "system_manufacturer system_product os uname docker kernel_parameters kernel_modules dmidecode",
    "Memory": "block_size total_capacity channels type clock_frequency model",
    "Storage": "file_system block_device mapping_bwtween_filesystem_and_blockdevice",
    "Network": "nic ib ofed_version",
    "PCIe": "pcie_topo pcie_info",
    "Accelerator": "gpu_count topo nvidia_info nvidia-container-runtime_version nvidia-fabricmanager_version "
    "nv_peer_mem_version",
}
SLEEP = shutil.which("sleep")


@pytest.fixture
def node(gpuvet, build_dir):
    return Described(gpuvet, build_dir)


def unread(document):
    return {entry["key"]: entry["reason"] for entry in reversed(document["gpuvet"]["unread"])}


def parameters(document):
    """Without the one that every staged machine has."""
    return {name: value for name, value in document["System"]["kernel_parameters"].items() if "boot_id" not in name}


def nulls(value, key):
    if isinstance(value, dict):
        return [found for name, inner in value.items() for found in nulls(inner, f"{key}/{name}")]
    return [key] if value is None else []


def test_with_no_tool_every_key_is_there_and_each_null_has_its_reason(node):
    document = node.info()
    assert {name: set(document[name]) for name in KEYS} == {name: set(keys.split()) for name, keys in KEYS.items()}
    missing = {key for name in [*KEYS, "CPU"] for key in nulls(document[name], name)}
    assert "System/dmidecode" in missing and missing <= unread(document).keys()
    assert unread(document)["PCIe/pcie_info"] == "lspci was not found"
    assert (document["CPU"]["Model name"], document["CPU"]["Model"]) == ("Staged CPU", "143")
    assert document["Memory"]["total_capacity"] == "4G"
    assert document["Accelerator"]["gpu_count"] == "4"
    assert [gpu["serial"] for gpu in document["Accelerator"]["nvidia_info"]["gpu"]] == [g["serial"] for g in node.gpus]


def test_the_summary_is_short_and_safe_and_the_file_goes_where_superbench_puts_it(node, gpuvet):
    node.files["sys/class/dmi/id/product_name"] = b"Box\x1b[2J\xff"
    done = gpuvet("node", "info", env=node.staged())
    (file,) = gpuvet.folder.glob("outputs/????-??-??_??-??-??/sys_info.json")
    assert done.returncode == 0 and str(file.relative_to(gpuvet.folder)) in done.stderr
    assert json.loads(file.read_text())["System"]["system_product"] == "Box\x1b[2J\ufffd"
    assert "\x1b" not in done.stdout and len(done.stdout.splitlines()) < 35
    assert f"serial {node.gpus[3]['serial']}" in done.stdout and "Not read" in done.stdout


@pytest.mark.parametrize("words", [["--output-dir", ""], ["--output-dir", "file/below"], ["--timeout", "0"]])
def test_bad_usage_names_its_option(node, gpuvet, words):
    (gpuvet.folder / "file").touch()
    done = gpuvet("node", "info", *words, env=node.staged())
    assert done.returncode == 2 and words[0] in done.stderr


def test_the_host_is_read_from_proc_and_sys(node):
    node.files |= {
        "proc/modules": "nvidia 54 2 nvidia_uvm,nvidia_peermem, Live 0xffffffffc0a00000\nloop 32 0 - Live 0x0",
        "proc/sys/net/ipv4/conf/eth0.7/rp_filter": 2,
        "sys/devices/system/memory/block_size_bytes": "80000000",
        **{f"sys/devices/system/memory/memory{n}/state": "online" if n else "offline" for n in range(4)},
        "sys/devices/system/node/node1/cpulist": "4-7",
        "sys/devices/system/node/node1/distance": "21 10",
        "sys/devices/system/node/node1/meminfo": "Node 1 MemTotal:       1024 kB",
        "sys/class/dmi/id/board_serial": "B123",
        "run/udev/data/+dmi:id": UDEV_DIMMS,
    }
    document = node.info()
    assert document["System"]["kernel_modules"] == [
        {"Module": "nvidia", "Size": "54", "Used": "2", "by": "nvidia_uvm,nvidia_peermem"},
        {"Module": "loop", "Size": "32", "Used": "0"},
    ]
    assert parameters(document) == {"net.ipv4.conf.eth0/7.rp_filter": "2"}
    assert list(document["Memory"].values()) == ["2G", "6G", "2", "DDR5", "4800 MT/s", "Samsung M321"]
    assert document["gpuvet"]["topology"]["numa_nodes"] == [
        {"node": 1, "cpus": "4-7", "memory_bytes": 1 << 20, "distances": [21, 10]}
    ]
    serials = document["gpuvet"]["serials"]
    assert (serials["board"], serials["system"], serials["memory"][0]["serial"]) == ("B123", None, "D1")
    assert "product_serial: No such file" in unread(document)["gpuvet/serials/system"]


def test_disks_are_described_and_no_server_is_asked_for_a_size(node):
    disk = "sys/block/nvme0n1"
    node.files |= {
        "proc/self/mounts": "/dev/nvme0n1p1 /my\\040data ext4 rw 0 0\nproc /proc proc rw 0 0\n"
        "store:/home /home nfs4 rw 0 0\ntmpfs /home/tmp tmpfs rw 0 0",
        "my data/file": "",
        "home/tmp/file": "",
        f"{disk}/size": 3750748848,
        f"{disk}/nuse": 10**9,
        f"{disk}/device/model": "SAMSUNG MZQL2  ",
        f"{disk}/device/serial": "S64",
        f"{disk}/queue/rotational": 0,
        f"{disk}/queue/logical_block_size": 512,
        f"{disk}/queue/physical_block_size": 4096,
        f"{disk}/nvme0n1p1/partition": 1,
        f"{disk}/nvme0n1p1/size": 1 << 20,
        "sys/class/block/nvme0n1p1/partition": 1,
        "sys/class/block/nvme0n1p1/start": 63,
    }
    document = node.info()
    local, remote, below = document["Storage"]["file_system"]
    df = subprocess.run(["df", "-h", "--output=size", node.sysroot], capture_output=True, text=True, check=True)
    assert (local["Mounted"], local["Size"], local["4k_alignment"]) == (
        "/my data",
        df.stdout.split()[1],
        "1 not aligned",
    )
    assert (remote["Size"], below["Size"]) == (None, None)
    assert "nfs4" in unread(document)["Storage/file_system/2/Size"]
    whole, partition = document["Storage"]["block_device"]
    sectors = "Sector size (logical/physical): 512 bytes / 4096 bytes"
    assert list(whole.values()) == ["nvme0n1", "1.7T", "SAMSUNG MZQL2", "0", sectors, "512.00GB"]
    assert (partition["NAME"], partition["SIZE"]) == ("nvme0n1p1", "512M")
    assert document["gpuvet"]["serials"]["disks"] == [{"name": "nvme0n1", "serial": "S64"}]


def test_no_secret_reaches_the_file(node):
    node.files |= {
        "proc/sys/net/core/netdev_rss_key": "SECRET",
        "proc/sys/net/ipv6/conf/all/stable_secret": "SECRET",
        "proc/sys/kernel/core_pattern": "|/bin/report --token SECRET",
        "proc/sys/kernel/for_root": "SECRET",
        "proc/sys/vm/swappiness": 60,
        "proc/self/mounts": "//store/a /a cifs rw,vers=3.1,sec=krb5,password=SECRET,secret2,rsize=64k,pin=31337 0 0\n"
        "https://me:SECRET@store/b /b fuse rw,novel=SECRET 0 0\n"
        ":s3,secret_access_key=SECRET:bucket /c fuse.rclone rw 0 0\n10.0.0.1@o2ib:/fs /d lustre rw 0 0",
    }
    node.tool("dmidecode", DMIDECODE)
    node.tool("nvidia-smi", NVIDIA_SMI, "-q -x")
    env = node.staged()
    (node.sysroot / "proc/sys/kernel/for_root").chmod(0o600)
    document = node.info(env=env)
    assert not re.search("secret|31337", json.dumps(document["System"]) + json.dumps(document["Storage"]), re.I)
    assert "SECRET" not in json.dumps(document)
    assert parameters(document) == {"vm.swappiness": "60"}
    table = document["Storage"]["mapping_bwtween_filesystem_and_blockdevice"]
    assert "//store/a on /a type cifs (rw,vers=3.1,sec=krb5,password=<hidden>,rsize=64k," in table
    assert "10.0.0.1@o2ib:/fs on /d" in table


def test_the_tools_text_takes_superbenchs_form(node):
    node.add_adapter("mlx5_0", ADAPTER)
    node.tool("dmidecode", DMIDECODE)
    node.tool("nvidia-smi", NVIDIA_SMI, "-q -x")
    node.tool("ibv_devinfo", IBV_DEVINFO, "-v")
    node.tool("docker", "Docker version 24.0.7, build afdd53b", "--version")
    document = node.info()
    assert document["System"]["docker"] == {"docker_client_version": "24.0.7", "docker_daemon_version": None}
    assert (document["CPU"]["Max Speed"], document["Memory"]["channels"]) == ("4000 MHz", "3")
    assert (document["Memory"]["type"], document["Memory"]["model"]) == ("DDR5", ["Samsung M321", "Hynix HMCG"])
    assert [module["slot"] for module in document["gpuvet"]["serials"]["memory"]] == ["A1", "B1"]
    assert document["Accelerator"]["nvidia_info"] == {
        "attached_gpus": "2",
        "gpu": [
            {"@id": "00000000:1B:00.0", "product_name": "A & B", "processes": None},
            {"@id": "00000000:23:00.0", "mig_devices": None},
        ],
    }
    assert document["Network"]["ib"]["ib_device_info"] == {
        "hca_id:\tmlx5_0": {
            "fw_ver": "28.39.1002",
            "device_cap_flags": "0x25,BAD_PKEY_CNTR",
            "ports:\t1": {"port:\t1": {"lid": "7"}},
        }
    }


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo '<nvidia_smi_log><gpu>'", "printed nothing of use"),
        ("echo 'NVIDIA-SMI has failed'; exit 9", "exited with status 9: NVIDIA-SMI has failed"),
    ],
)
def test_a_tools_complaint_is_not_taken_for_its_answer(node, script, reason):
    node.script("nvidia-smi", script)
    document = node.info()
    assert unread(document)["Accelerator/nvidia_info"] == f"nvidia-smi {reason}"
    assert document["Accelerator"]["nvidia_info"]["driver_version"] == node.driver_version


def test_every_field_of_the_real_lscpu_is_there_and_the_fallback_agrees_with_it(node):
    env = node.staged()
    for folder in ("proc/cpuinfo", "sys/devices/system"):
        (node.sysroot / folder).unlink(missing_ok=True)
        (node.sysroot / folder).symlink_to(f"/{folder}")
    without = node.info(env=env)["CPU"]
    (node.tools / "lscpu").symlink_to(shutil.which("lscpu"))
    fields = node.info(env=env)["CPU"]
    listing = subprocess.run([node.tools / "lscpu"], env={}, capture_output=True, text=True, check=True).stdout
    assert {line.partition(":")[0].strip() for line in listing.splitlines()} <= fields.keys()
    assert all(without[label] == fields[label] for label in ("Architecture", "CPU(s)", "Thread(s) per core", "Flags"))


def test_adapters_and_interfaces_are_described_without_any_tool(node):
    node.files["usr/share/misc/pci.ids"] = "15b2  Other\n\t1021  Wrong\n15b3  Mellanox\n# c\n\t1021  ConnectX-7\n"
    node.files["sys/class/net/lo/flags"] = "0x9"
    node.add_adapter("mlx5_0", ADAPTER)
    network = node.info()["Network"]
    assert network["nic"] == [
        {
            "logical_name": "ib_mlx5_0",
            "disabled": False,
            "model": "Mellanox ConnectX-7",
            "description": "InfiniBand interface",
            "driver": "mlx5_core",
            "firmware": "28.39.1002",
            "speed": "400.0 Gbit/s",
        }
    ]
    port = network["ib"]["ib_device_status"]["CA 'mlx5_0'"]["Port 1:"]
    assert [port[label] for label in ("State", "Physical state", "Rate", "Base lid", "Port GUID")] == [
        *("Active", "LinkUp", "400", "26", "0x0c42a10300654b2a")
    ]


def test_routes_follow_the_bus_and_the_nvlinks(node):
    first, second = node.gpus[:2]
    for gpu in node.gpus:
        gpu["nvlinks"] = None
    first.update(nvlinks=[True, True, False], nvlink_peers=[second["pci_address"]] * 3)
    second.update(nvlinks=[True, True, False], nvlink_peers=[first["pci_address"]] * 3)
    root_port = "pci0000:18/0000:18:01.0"
    node.add_adapter("mlx5_0", f"{root_port}/0000:19:00.0/0000:1a:01.0/0000:1c:00.0")
    node.add_adapter("mlx5_1", f"{root_port}/0000:19:00.0/0000:1a:02.0/0000:1d:00.0/0000:1e:00.0/0000:1f:00.0")
    node.add_adapter("mlx5_2", "pci0000:18/0000:18:02.0/0000:60:00.0")
    topology = node.info()["gpuvet"]["topology"]
    assert topology["gpu_to_gpu"][0] == ["X", "NV2", "SYS", "SYS"]
    assert topology["gpu_to_gpu"][2] == ["SYS", "SYS", "X", "NODE"]
    assert [nic["name"] for nic in topology["nics"]] == ["mlx5_0", "mlx5_1", "mlx5_2"]
    assert topology["gpu_to_nic"][:3] == [["PIX", "PXB", "PHB"], ["NODE"] * 3, ["SYS"] * 3]


def test_through_a_switch_the_weaker_end_counts_and_unknown_links_are_not_taken_for_none(node):
    for gpu in node.gpus:
        gpu["nvlinks"] = [True] * 18
    node.gpus[1]["nvlinks"][5] = False
    node.gpus[2]["faults"]["nvmlDeviceGetNvLinkState"] = UNKNOWN_ERROR
    document = node.info()
    assert document["gpuvet"]["topology"]["gpu_to_gpu"][0] == ["X", "NV17", None, "NV18"]
    assert "gpuvet/gpus/2/nvlinks" in unread(document)


def test_what_one_gpu_cannot_tell_costs_no_other(node):
    node.gpus[0].update(vbios="96.00.74.00.01", part_number="692-2G520", module_id=5)
    node.gpus[1]["faults"]["nvmlDeviceGetSerial"] = NOT_SUPPORTED
    node.gpus[2]["faults"]["nvmlDeviceGetUUID"] = GPU_IS_LOST
    node.bind(3, "vfio-pci")
    document = node.info()
    whole, nameless, lost, passed_on = document["gpuvet"]["gpus"]
    assert [whole[key] for key in ("vbios", "part_number", "module_id", "numa_node")] == [
        "96.00.74.00.01",
        "692-2G520",
        5,
        0,
    ]
    assert (nameless["serial"], nameless["uuid"]) == (None, node.gpus[1]["uuid"])
    assert "does not support" in unread(document)["gpuvet/gpus/1/serial"]
    assert "fallen off the bus" in unread(document)["gpuvet/gpus/2"]
    assert [lost["pci_address"], passed_on["pci_address"]] == [gpu["pci_address"] for gpu in node.gpus[2:]]


def test_a_machine_without_a_gpu_has_an_empty_section_and_one_with_amds_has_rocms(node):
    node.remove_driver()
    node.gpus.clear()
    document = node.info()
    assert document["Accelerator"] == {}
    assert not [key for key in unread(document) if key.startswith("Accelerator")]
    node.files["dev/kfd"] = ""
    node.script("rocm-smi", """[ "$1" = -a ] && echo '{"card0": {}, "system": {}}' || echo links""")
    assert node.info()["Accelerator"] == {"gpu_count": 1, "topo": "links\n", "rocm_info": {"card0": {}, "system": {}}}


def test_a_driver_a_tool_and_a_file_that_hang_cost_only_their_own_facts(node, gpuvet):
    node.gpus[1]["faults"]["nvmlDeviceGetSerial"] = HANG
    node.script("lspci", f"echo $$ >{gpuvet.folder}/lspci.pid; exec {SLEEP} 600")
    node.files["sys/block/sda/queue/rotational"] = 1
    env = node.staged()
    subprocess.run(["mkfifo", node.sysroot / "sys/block/sda/size"], check=True)
    document = node.info("--timeout", "4s", env=env, code=3)
    assert "no answer in time while reading GPU 1 through NVML" in unread(document)["Accelerator"]
    assert "while reading the disk sda" in unread(document)["Storage/block_device"]
    assert unread(document)["PCIe/pcie_info"] == "lspci gave no answer in time"
    assert [gpu["serial"] for gpu in document["gpuvet"]["gpus"]] == [node.gpus[0]["serial"], None, None, None]
    assert document["CPU"]["Model name"] == "Staged CPU"
    wait_until(lambda: not is_alive((gpuvet.folder / "lspci.pid").read_text().strip()))


def test_a_tool_that_never_stops_printing_is_stopped(node):
    node.script("dmidecode", f"exec {shutil.which('yes')}")
    assert unread(node.info(code=3))["System/dmidecode"] == "dmidecode printed too much"


def test_a_signal_leaves_what_was_read(node, gpuvet):
    node.script("lspci", f": >{gpuvet.folder}/started; exec {SLEEP} 600")
    process = gpuvet.start("node", "info", "--output-dir", "out", env=node.staged())
    wait_until((gpuvet.folder / "started").exists)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 143
    assert unread(json.loads((gpuvet.folder / "out/sys_info.json").read_text()))["PCIe/pcie_info"].endswith(
        "interrupted"
    )
