"""The live display, on a pseudo-terminal."""

import fcntl
import os
import pty
import re
import struct
import termios

from acting import entry, write_suite
from machines import Machine

ESCAPE = re.compile(r"\x1b\[\d*(;\d+)*[A-Za-z]")


def run_on_terminal(gpuvet, *flags, columns=80, env=None):
    """Gives what the terminal was sent as standard error, and standard output."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    arguments = write_suite(gpuvet, {"act": entry("hello event=progress sleep=0.6 figure end", ranks=2)})
    process = gpuvet.start("run", *arguments, *flags, env={"TERM": "xterm"} | (env or {}), stderr=terminal)
    os.close(terminal)
    sent = b""
    try:
        while chunk := os.read(screen, 4096):
            sent += chunk
    except OSError:  # The last writer has gone.
        pass
    os.close(screen)
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 0, sent
    return sent.decode(), output


def test_progress_is_redrawn_in_place_and_then_removed(gpuvet):
    sent, output = run_on_terminal(gpuvet)
    assert "0/2 jobs  0:0" in sent
    assert "act rank 1: from the actor" in sent
    assert "\x1b[1m" in sent
    assert sent.rpartition("\x1b[J")[2].strip() == "Results are in out"
    assert "\x1b" not in output


def test_progress_fits_a_narrow_terminal_and_honours_no_color(gpuvet):
    sent, _ = run_on_terminal(gpuvet, columns=20, env={"NO_COLOR": "1"})
    assert not re.search(r"\x1b\[[\d;]*m", sent)
    assert max(len(line) for line in ESCAPE.sub("", sent).splitlines()) == 19


def test_a_dumb_terminal_gets_plain_lines(gpuvet):
    sent, _ = run_on_terminal(gpuvet, env={"TERM": "dumb"})
    assert ("\x1b" in sent, "[2/2]" in sent) == (False, True)


def test_findings_are_folded_for_a_terminal_and_not_for_a_pipe(gpuvet, build_dir):
    machine = Machine(gpuvet.folder / "machine", build_dir, gpus=1)
    machine.xid(0, 79)
    piped = gpuvet("node", "health", env=machine.environment()).stdout
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
    gpuvet.start("node", "health", env=machine.environment(NO_COLOR="1"), stdout=terminal).communicate(timeout=60)
    shown = os.read(screen, 4096).decode()
    os.close(terminal)
    os.close(screen)
    assert shown.split() == piped.split()
    widths = [max(map(len, text.partition("\nfail ")[2].splitlines())) for text in (shown, piped)]
    assert widths[0] < 60 < widths[1]
