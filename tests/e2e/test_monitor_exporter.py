"""`node monitor --listen` before the real Prometheus, and `--dcgm-url` before a mock. All of it is on loopback."""

import http.server
import json
import os
import re
import signal
import socket
import subprocess
import threading
import urllib.error
import urllib.parse

import pytest
from acting import wait_until
from machines import GPU_IS_LOST, HANG, MIB
from monitoring import DIRECT, busy_machine, counting, fetch, processes_in, row_where, series, start_exporter
from servers import free_port, program


@pytest.fixture
def machine(tmp_path, build_dir):
    return busy_machine(tmp_path, build_dir)


def page_where(url, condition):
    pages = []
    wait_until(lambda: pages.append(fetch(url)) or condition(pages[-1]))
    return pages[-1]


def whole_page(url):
    return page_where(url, lambda page: len(series(page, "DCGM_FI_PROF_DRAM_ACTIVE")) == 2)


def lint(page):
    command = [program("promtool"), "check", "metrics"]
    done = subprocess.run(command, input=page, capture_output=True, text=True, check=False)
    return done.returncode, (done.stdout + done.stderr).splitlines()


def save_a_verdict(gpuvet, env):
    gpuvet("check", "--budget", "2s", "--expect-gpus", "3", "--output-dir", "out", env=env)


def test_series_have_dcgm_exporters_names_units_and_labels(gpuvet, machine):
    gpu = machine.gpus[1]
    gpu["energy_mj"] = 123456789012
    _, url = start_exporter(gpuvet, env=machine.environment())
    assert url.startswith("http://127.0.0.1:")
    page = whole_page(f"{url}/dcgm/metrics")
    host = socket.gethostname()
    labels = (
        f'{{gpu="1",UUID="{gpu["uuid"]}",pci_bus_id="00000000:23:00.0",device="nvidia1",modelName="{gpu["name"]}",'
        f'hostname="{host}",Hostname="{host}",DCGM_FI_DRIVER_VERSION="580.65.06"}}'
    )
    expected = {"DEV_GPU_UTIL": 91, "DEV_POWER_USAGE": 601, "DEV_FB_USED": 20000, "DEV_GPU_TEMP": 61}
    expected |= {"DEV_TOTAL_ENERGY_CONSUMPTION": 123456789012, "DEV_PCIE_REPLAY_COUNTER": 5, "DEV_SM_CLOCK": 1980}
    expected |= {"PROF_PIPE_TENSOR_ACTIVE": 0.8, "PROF_PCIE_RX_BYTES": 2 * MIB, "DEV_ROW_REMAP_FAILURE": 0}
    assert {name: series(page, f"DCGM_FI_{name}")[labels] for name in expected} == expected
    assert "DCGM_FI_PROF_SM_OCCUPANCY" not in page
    assert list(gpuvet.folder.iterdir()) == [machine.folder]


def test_promtool_accepts_the_page_with_a_verdict_and_odd_names(gpuvet, machine):
    machine.gpus[0]["name"] = 'a "b" \\ \n c'
    machine.files["proc/net/dev"] = b"".join(b'e"' + byte + b":" + b" 1" * 16 + b"\n" for byte in (b"\xfe", b"\xff"))
    env = machine.environment()
    _, url = start_exporter(gpuvet, env=env)
    assert "gpuvet_verdict" not in whole_page(f"{url}/metrics")
    save_a_verdict(gpuvet, env)
    page = whole_page(f"{url}/metrics")
    assert series(page, "gpuvet_verdict_severity") == {'{command="check"}': 3}
    assert len(series(page, "gpuvet_network_receive_bytes_total")) == 2
    assert lint(page) == (0, [])


def test_the_page_in_dcgms_own_spelling_draws_only_the_complaints_that_dcgms_does(gpuvet, machine):
    _, url = start_exporter(gpuvet, env=machine.environment())
    _, complaints = lint(whole_page(f"{url}/dcgm/metrics"))
    assert {line.partition(" ")[2] for line in complaints} == {
        "label names should be written in 'snake_case' not 'camelCase'",
        'counter metrics should have "_total" suffix',
        "metric name should not include type 'counter'",
    }


def test_a_gpu_that_hangs_is_served_as_down_and_without_values(gpuvet, machine):
    _, url = start_exporter(gpuvet, env=machine.environment())
    assert series(whole_page(f"{url}/metrics"), "gpuvet_monitor_up") == {"": 1}
    machine.gpus[0]["faults"]["nvmlDeviceGetUtilizationRates"] = HANG
    machine.save()
    page = page_where(f"{url}/metrics", lambda page: list(series(page, "gpuvet_gpu_up").values()) == [0, 1])
    assert not re.search(r'^DCGM.*gpu="0"', page, re.MULTILINE)
    assert list(series(page, "DCGM_FI_DEV_GPU_UTIL").values()) == [91]
    assert series(page, "gpuvet_monitor_up") == {"": 0}


def test_a_sampler_that_stands_still_is_not_served_as_fresh(gpuvet, machine):
    process, url = start_exporter(gpuvet, env=machine.environment())
    whole_page(f"{url}/metrics")
    os.kill(*processes_in(gpuvet.folder, "gpuvet-sampler"), signal.SIGSTOP)
    page = page_where(f"{url}/metrics", lambda page: "DCGM" not in page)
    assert [line for line in page.splitlines() if not line.startswith("#")] == ["gpuvet_monitor_up 0"]
    process.terminate()
    assert process.wait(20) == 128 + signal.SIGTERM
    wait_until(lambda: not processes_in(gpuvet.folder))


def test_a_port_that_is_taken_is_exit_2_and_the_command_does_not_run(gpuvet):
    _, url = start_exporter(gpuvet)
    done = gpuvet("node", "monitor", "--listen", url.removeprefix("http://"), "--output-dir", "out", "--", "touch", "x")
    assert done.returncode == 2
    assert "Address already in use" in done.stderr
    assert not list(gpuvet.folder.iterdir())


def test_other_requests_and_an_idle_client_do_not_keep_it_from_serving(gpuvet):
    _, url = start_exporter(gpuvet)
    with socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(url).port)):
        for path, body, status in (("/other", None, 404), ("/metrics", b"", 405)):
            with pytest.raises(urllib.error.HTTPError) as refusal:
                DIRECT.open(url + path, body, timeout=30)
            assert refusal.value.code == status
        assert "gpuvet_monitor_up" in fetch(f"{url}/metrics")


def test_a_server_that_dies_ends_the_monitor_with_exit_3(gpuvet):
    process, _ = start_exporter(gpuvet)
    os.kill(*processes_in(gpuvet.folder, "gpuvet-http"), signal.SIGKILL)
    assert process.wait(20) == 3
    assert "nothing is served any more" in process.stderr.read()


def start_prometheus(gpuvet, target):
    address = f"127.0.0.1:{free_port()}"
    job = {"job_name": "gpuvet", "scrape_interval": "500ms", "static_configs": [{"targets": [target]}]}
    (gpuvet.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address={address}"]
    with (gpuvet.folder / "prometheus.log").open("w") as log:
        gpuvet.started.append(subprocess.Popen([program("prometheus"), *flags], cwd=gpuvet.folder, stderr=log, env={}))

    def is_ready():
        assert gpuvet.started[-1].poll() is None, (gpuvet.folder / "prometheus.log").read_text()
        try:
            return fetch(f"http://{address}/-/ready")
        except OSError:
            return False

    def query(expression):
        answer = fetch(f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}")
        return json.loads(answer)["data"]["result"]

    wait_until(is_ready, 60)
    return query


def test_prometheus_scrapes_it_and_answers_every_query_of_the_dashboard(gpuvet, machine, build_dir):
    save_a_verdict(gpuvet, machine.environment())
    _, url = start_exporter(gpuvet, env=machine.environment())
    instance = url.removeprefix("http://")
    query = start_prometheus(gpuvet, instance)
    dashboard = json.loads((build_dir / "share/gpuvet/data/grafana-dashboard.json").read_text())

    asked = [(target["expr"], target.get("legendFormat", "")) for p in dashboard["panels"] for target in p["targets"]]
    for variable in dashboard["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        asked.append((selector, f"{{{{{label}}}}}"))
    assert len(asked) > 20
    with counting(machine):
        for template, legend in asked:
            expression = template.replace("$instance", instance).replace("$gpu", "(0|1)")
            expression = expression.replace("$__rate_interval", "1m")
            labels = set(re.findall(r"{{(\w+)}}", legend))
            wait_until(lambda e=expression, ls=labels: any(ls <= found["metric"].keys() for found in query(e)), 60)
    wait_until(lambda: [found["value"][1] for found in query('DCGM_FI_DEV_POWER_USAGE{gpu="1"}')] == ["601"])


@pytest.fixture
def dcgm():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            if server.status is None:
                ended.wait()
                return
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(server.page.encode())

        def log_message(self, *_):
            pass

    ended = threading.Event()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.page, server.paths = 200, "", []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        ended.set()
        server.shutdown()


def test_a_dcgm_exporter_gives_the_activity_that_nvml_lacks_until_it_fails(gpuvet, machine, dcgm):
    old, new = (gpu["uuid"] for gpu in machine.gpus)
    machine.gpus[0]["gpm"] = None
    dcgm.page = f"""# HELP DCGM_FI_PROF_DRAM_ACTIVE Ratio {{of}} cycles
DCGM_FI_PROF_DRAM_ACTIVE{{gpu="7",pod="a \\"}} 1, b",UUID="{old}"}} 0.125 1700000000000\r
DCGM_FI_PROF_DRAM_ACTIVE{{gpu="7",UUID="{old}",GPU_I_ID="3"}} 0.9
DCGM_FI_PROF_DRAM_ACTIVE{{gpu="0",UUID="{new}"}} 0.9
DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{{UUID="{old}"}} 140737488355328
DCGM_FI_PROF_SM_ACTIVE{{UUID="{old}"}} NaN
DCGM_FI_PROF_GR_ENGINE_ACTIVE{{UUID="{old}
DCGM_FI_PROF_PCIE_TX_BYTES{{UUID="{old}",}} 3.145728e+06
DCGM_FI_DEV_GPU_TEMP{{UUID="{old}"}} 99
"""
    process = gpuvet.start("node", "monitor", "--interval", "0.1", "--dcgm-url", dcgm.url, env=machine.environment())
    row = row_where(process, lambda row: "gpu_dram_active:0" in row and "gpu_engine_active:1" in row)
    assert {key: value for key, value in row.items() if key.endswith("active:0")} == {"gpu_dram_active:0": 12.5}
    assert (row["gpu_pcie_transmit:0"], row["gpu_dram_active:1"], row["gpu_temperature:0"]) == (3, 25, 60)
    assert set(dcgm.paths) == {"/metrics"}

    machine.gpus[0]["faults"]["nvmlDeviceGetUtilizationRates"] = GPU_IS_LOST
    machine.save()
    assert "gpu_dram_active:0" not in row_where(process, lambda row: "problems" in row)
    machine.gpus[0]["faults"].clear()
    machine.save()
    dcgm.status = 500
    row = row_where(process, lambda row: "gpu_usage:0" in row and "status 500" in str(row.get("problems")))
    assert "gpu_dram_active:0" not in row


@pytest.mark.parametrize(
    ("status", "reason"),
    [(200, "no DCGM_FI_PROF_ series"), (302, "status 302"), (None, "no whole answer"), ("closed", "nothing accepts")],
)
def test_a_dcgm_exporter_that_is_of_no_use_is_exit_3_with_the_reason(gpuvet, machine, dcgm, status, reason):
    dcgm.status, dcgm.page = status, "<html>"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}" if status == "closed" else dcgm.url
        done = gpuvet("node", "monitor", "--duration", "0.5", "--dcgm-url", f"{url}/page", env=machine.environment())
    assert done.returncode == 3
    assert reason in done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["gpu_usage:0"] == 90
    assert set(dcgm.paths) <= {"/page"}
