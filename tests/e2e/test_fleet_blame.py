"""Blame on 8 real SSH hosts, whose links the kernel's traffic control limits."""

import json

import pytest

MBIT = 200
FULL_GB_PER_S = MBIT / 8000

SUITE = """
superbench:
  benchmarks:
    tcp-bw:
      enable: true
      timeout: 60
      modes:
        - name: torch.distributed
          proc_num: 1
          pattern: {{type: pair-wise{steps}}}
      parameters: {{duration: 0.4, streams: 1}}
"""


@pytest.fixture
def cluster(start_cluster):
    started = start_cluster(8, shared_home=True)
    started.cap(MBIT)
    return started


def scan(gpuvet, cluster, steps=None):
    """The exit status, all findings of blame or that need action, and the names in bad-nodes.txt."""
    suite = gpuvet.folder / "pairs.yaml"
    suite.write_text(SUITE.format(steps=f", steps: {steps}" if steps else ""))
    done = gpuvet("run", "-c", suite, "-l", cluster.host_list, "--output-dir", "out", "--json", timeout=300)
    assert done.stdout, done.stderr
    findings = json.loads(done.stdout)["findings"]
    telling = [one for one in findings if one["status"] in ("fail", "error", "warn") or one["code"] == "pairs-alike"]
    return done.returncode, telling, (gpuvet.folder / "out" / "bad-nodes.txt").read_text().split()


def charges(findings):
    return [(one["status"], one["code"], one["node"], one["peer"]) for one in findings]


def test_a_host_at_half_speed_is_blamed_and_no_other(gpuvet, cluster):
    cluster.halve("h003")
    status, findings, bad_nodes = scan(gpuvet, cluster)
    assert charges(findings) == [("fail", "slow-node", "h003", None)], findings
    assert (status, bad_nodes) == (1, ["h003"])
    assert findings[0]["value"] == pytest.approx(FULL_GB_PER_S / 2, rel=0.2)
    assert findings[0]["detail"]["slow_retests"] >= 2
    assert findings[0]["detail"]["recheck_with"] == "h[001-002,004-005]"


def test_one_limited_pair_is_blamed_as_a_link_and_neither_host(gpuvet, cluster):
    cluster.halve("h002", "h005")
    status, findings, bad_nodes = scan(gpuvet, cluster)
    assert charges(findings) == [("fail", "slow-link", "h002", "h005")], findings
    assert (status, bad_nodes) == (1, [])
    assert findings[0]["value"] == pytest.approx(FULL_GB_PER_S / 2, rel=0.2)


def test_a_healthy_fleet_passes_with_its_usual_rate_and_what_was_left_out(gpuvet, cluster):
    status, findings, bad_nodes = scan(gpuvet, cluster, steps=3)
    assert charges(findings) == [("pass", "pairs-alike", None, None)], findings
    assert (status, bad_nodes) == (0, [])
    assert findings[0]["value"] == pytest.approx(FULL_GB_PER_S, rel=0.2)
    assert "a slow link between any other two would not be seen" in findings[0]["message"]
