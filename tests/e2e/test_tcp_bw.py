"""tcp-bw, and through it how ranks meet and how they name one that hangs."""

import signal
import socket
import time

import pytest
from acting import run_suite, summary, wait_until
from net_ranks import Ranks
from single_benchmark import run_benchmark

SHORT = {"duration": 0.05, "streams": 1}
ENDLESS = {"duration": 60, "streams": 1, "stall_timeout": 0.5}
# Of a link's bits, with Ethernet's, IP's and TCP's headers in each frame.
PAYLOAD = 1448 / 1514


@pytest.fixture
def ranks(build_dir):
    with Ranks(build_dir) as started:
        yield started


def test_rank_0_reports_both_directions_and_the_slower(gpuvet):
    mode = {"name": "torch.distributed", "proc_num": 2, "env": {"GPUVET_NODE_NAME": "n{proc_rank}"}}
    parameters = SHORT | {"run_count": 2, "interface": "lo"}
    done = run_suite(gpuvet, {"tcp-bw": {"enable": True, "modes": [mode], "parameters": parameters}})
    assert done.returncode == 0, done.stdout
    metrics = summary(gpuvet)
    for run in ("tcp-bw/0/tcp", "tcp-bw/1/tcp"):
        assert 0 < metrics[f"{run}_bw"] == min(metrics[f"{run}_forward_bw"], metrics[f"{run}_reverse_bw"])
        assert metrics[f"{run}_round_trip_time"] > 0


def test_one_node_alone_is_told_what_it_takes(gpuvet):
    outcome = run_benchmark(gpuvet, "tcp-bw")
    assert outcome.exit_code == 3
    assert "two or more hosts" in outcome.messages("problem")


def test_an_unknown_interface_is_named(gpuvet):
    assert "unknown interface 'l0'" in run_benchmark(gpuvet, "tcp-bw", "--interface", "l0").messages("problem")


def test_under_a_pattern_names_have_the_step_and_group_and_other_ranks_of_a_node_stand_by(ranks):
    first, *others = ranks.on("aabb", SHORT, SB_MODE_SERIAL_INDEX=3, SB_MODE_PARALLEL_INDEX=1)
    assert set(first.figures()) == {f"tcp_3_1_{end}" for end in ("bw", "forward_bw", "reverse_bw", "round_trip_time")}
    assert [rank.figures() for rank in others] == [{}, {}, {}]


def test_a_flipped_bit_is_found_by_its_receiver(ranks):
    sender, receiver = ranks.on("ab", SHORT | {"plant": True})
    (message,) = receiver.messages("mismatch")
    assert "came from a over TCP" in message
    assert not sender.messages("mismatch")


def test_capped_links_are_measured_in_a_quarter_of_a_second(start_cluster, ranks):
    cluster = start_cluster(4)
    cluster.cap(400)
    cluster.halve("h004")
    cluster.halve("h001", "h003")
    for pair, mbit in ((("h001", "h002"), 400), (("h001", "h003"), 200), (("h002", "h004"), 200)):
        figures = ranks.in_cluster(cluster, pair, {"duration": 0.25})[0].figures()
        for metric in ("tcp_forward_bw", "tcp_reverse_bw"):
            assert figures[metric] == pytest.approx(mbit / 8000 * PAYLOAD, rel=0.1), (pair, metric)

    first, *_ = ranks.in_cluster(cluster, ["h002", "h001", "h003"], {"duration": 0.25})
    assert first.figures()["tcp_bw"] == pytest.approx(200 / 8000 * PAYLOAD, rel=0.2)
    assert {"h001", "h003"} <= set(first.messages("note")[0].split())


def test_a_path_that_drops_large_packets_is_no_figure(start_cluster, ranks):
    cluster = start_cluster(2)
    cluster.sh("hub", "ip link set h002 mtu 900")
    for host in cluster.names:
        cluster.sh(host, "ip link set eth0 gso_max_segs 1")
    code, message = ranks.in_cluster(cluster, cluster.names, SHORT)[0].problem()
    assert code == 32
    assert "no data came from h001 to h002" in message


@pytest.mark.parametrize("frozen", [0, 2])
def test_a_frozen_rank_is_named_by_all_others_and_knows_it_when_it_thaws(ranks, frozen):
    started = [rank.reach("forward") for rank in ranks.on("aab", ENDLESS)]
    started[frozen].process.send_signal(signal.SIGSTOP)
    since = time.monotonic()
    name = f"rank {frozen} on {'aab'[frozen]}"
    for rank in started[:frozen] + started[frozen + 1 :]:
        code, message = rank.problem()
        assert code == 124
        assert message.startswith(f"waited for {name} in ")
        assert rank.situation() == ("waited", ["aab"[frozen]])
    assert time.monotonic() - since < 15
    started[frozen].process.send_signal(signal.SIGCONT)
    assert started[frozen].problem()[1].startswith(f"{name} did not answer")


def test_a_job_that_is_suspended_as_a_whole_has_not_stalled(ranks):
    started = [rank.reach("forward") for rank in ranks.on("ab", SHORT | {"stall_timeout": 1})]
    for which, pause in ((signal.SIGSTOP, 2), (signal.SIGCONT, 0)):
        for rank in started:
            rank.process.send_signal(which)
        time.sleep(pause)
    assert started[0].figures()["tcp_bw"] > 0


def test_a_rank_that_dies_is_named_at_once(ranks):
    *living, dying = (rank.reach("forward") for rank in ranks.on("aab", ENDLESS | {"stall_timeout": 600}))
    dying.process.kill()
    for rank in living:
        assert rank.problem()[1].startswith("waited for rank 2 on b in ")


def test_cancelling_ends_a_wait(ranks):
    waiting = ranks.one(1, 2, "b", SHORT, GPUVET_JOIN_TIMEOUT=600).reach("waiting for")
    waiting.tell({"command": "cancel"})
    assert waiting.problem()[0] == 130


def test_those_that_came_name_the_rank_that_did_not(ranks):
    for rank in [ranks.one(number, 3, "a", SHORT, GPUVET_JOIN_TIMEOUT=1.5) for number in (0, 2)]:
        code, message = rank.problem()
        assert code == 13
        assert message.startswith("waited for rank 1 of 3 at 127.0.0.1:")
        assert rank.situation() == ("waited", None)


def test_strays_and_ranks_of_other_jobs_are_turned_away(ranks):
    first = ranks.one(0, 2, "a", SHORT)
    place = ("127.0.0.1", ranks.variables["MASTER_PORT"])

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(place) == 0

    wait_until(listens)
    with socket.create_connection(place), socket.create_connection(place) as talker:
        talker.sendall(b"GET / HTTP/1.1\r\n\r\n")
        strangers = [ranks.one(1, 2, "x", ENDLESS, GPUVET_JOIN_TIMEOUT=0.5)]
        strangers.append(ranks.one(1, 3, "x", SHORT, GPUVET_JOIN_TIMEOUT=0.5))
        for stranger in strangers:
            assert "other parameters or another number of ranks" in stranger.problem()[1]
        ranks.one(1, 2, "b", SHORT)
        assert first.figures()["tcp_bw"] > 0


def test_a_port_that_is_taken_is_named(ranks):
    with socket.create_server(("127.0.0.1", ranks.variables["MASTER_PORT"])):
        assert "rank 0 cannot listen at 127.0.0.1:" in ranks.one(0, 2, "a", SHORT).problem()[1]
