"""Completion in the real bash, zsh and fish, and the manual page in the real man and groff."""

import os
import pty
import re
import select
import subprocess
import time

import pytest
from acting import WITH_ACTOR
from conftest import REPOSITORY, Gpuvet
from helping import commands_of, options_in

SHELLS = {"bash": ["bash", "--norc", "--noprofile", "-i"], "zsh": ["zsh", "-f", "-i"]}
LINES = {
    "gpuvet ch": "check",
    "gpuvet result gen": "result generate-baseline",
    "gpuvet --json node health --expect-i": "--json node health --expect-idle",
    "gpuvet run burn": "run burn-in",
    "gpuvet run -c my": "run -c my suite.yaml",
    "gpuvet run --config-file=my": "run --config-file=my suite.yaml",
    "gpuvet run --resume ol": "run --resume old-run",
    "gpuvet node monitor --format=c": "node monitor --format=csv",
    "gpuvet benchmark run kernel-l": "benchmark run kernel-launch",
    "gpuvet benchmark run mem-bw --mem_type htod dtoh --run_c": "benchmark run mem-bw --mem_type htod dtoh --run_count",
    "gpuvet check --budget ol": "check --budget ol",
}


@pytest.fixture(scope="module")
def helps(build_dir, tmp_path_factory):
    return commands_of(Gpuvet(build_dir / "bin/gpuvet", tmp_path_factory.mktemp("help")))


def spellings(text):
    return {option.partition("=")[0] for option in options_in(text) if option.startswith("-")}


def offered(gpuvet, *words):
    done = gpuvet("__complete", *words, env=WITH_ACTOR)
    assert (done.returncode, done.stderr) == (0, "")
    paths, *lines = done.stdout.splitlines()
    return paths, [line.split("\t")[0] for line in lines]


def test_it_offers_the_commands_and_options_that_the_help_has(gpuvet, helps):
    assert ("partition", "sweep") in helps
    for words, text in helps.items():
        assert set(offered(gpuvet, *words, "-")[1]) == {name for name in spellings(text) if name.startswith("--")}
        if below := [other[-1] for other in helps if other and other[:-1] == words]:
            assert offered(gpuvet, *words, "")[1] == below


@pytest.mark.parametrize(
    ("line", "paths", "words"),
    [
        ("benchmark run act", "nothing", ["act", "act-on-gpu"]),
        ("benchmark run --output-dir out resnet5", "nothing", ["resnet50"]),
        ("benchmark run act --s", "nothing", ["--script", "--size"]),
        ("benchmark run akt --s", "nothing", []),
        ("benchmark run mem-bw --mem_type htod dt", "nothing", ["dtoh", "dtod"]),
        ("benchmark list -n act-", "nothing", ["act-on-gpu"]),
        ("run de", "files", ["default"]),
        ("run default de", "nothing", []),
        ("check --skip acs pcie-li", "nothing", ["pcie-link"]),
        ("check --output-dir ", "folders", []),
        ("result compare old ", "files", []),
        ("result generate-baseline -sr ", "files", []),
        ("node monitor -- --", "files", []),
        ("completion ", "nothing", ["bash", "zsh", "fish"]),
        ("nonsense --what=", "nothing", []),
    ],
)
def test_it_offers_what_fits_the_place(gpuvet, line, paths, words):
    assert offered(gpuvet, *line.split(" ")) == (paths, words)
    assert list(gpuvet.folder.iterdir()) == []


@pytest.fixture
def home(tmp_path, build_dir):
    (tmp_path / "my suite.yaml").touch()
    (tmp_path / "old-run").mkdir()
    (tmp_path / "old.txt").touch()
    path = f"{build_dir / 'bin'}:{os.environ['PATH']}"
    return {"cwd": tmp_path, "env": {"HOME": str(tmp_path), "PATH": path, "TERM": "xterm", "LC_ALL": "C.UTF-8"}}


class Terminal:
    def __init__(self, descriptor):
        self.descriptor = descriptor

    def enter(self, keys):
        """Gives what the line printed between << and >>."""
        os.write(self.descriptor, f"{keys}\n".encode())
        screen, deadline = b"", time.monotonic() + 30
        while not (found := re.search(rb"<<([^%]*)>>", screen)):
            assert select.select([self.descriptor], [], [], max(deadline - time.monotonic(), 0))[0], screen
            screen += os.read(self.descriptor, 4096)
        return found[1].decode()


@pytest.mark.parametrize(
    ("shell", "loading"),
    [
        ("bash", "source <(gpuvet completion bash)"),
        ("zsh", "fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -uD"),
        ("zsh", "autoload compinit; compinit -uD; source <(gpuvet completion zsh)"),
    ],
)
def test_tab_completes_at_a_terminal(home, build_dir, shell, loading):
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(["setsid", "--ctty", *SHELLS[shell]], **home, **streams) as process:
        try:
            terminal = Terminal(ours)
            show = "show() { shift; printf '<<%s>>\\n' \"$*\"; }"
            terminal.enter(f"{show}; bindkey -e; {loading.format(share=build_dir / 'share')}; show")
            # After the Tab, Ctrl-A puts `show` before the line, so that it is printed and not run.
            assert {line: terminal.enter(f"{line}\t\x01show ").rstrip("/") for line in LINES} == LINES
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_fish_completes(home):
    script = "gpuvet completion fish | source; for line in $argv; echo (complete -C $line | string split -f1 \\t); end"
    command = ["fish", "--no-config", "-c", script, *LINES]
    done = subprocess.run(command, **home, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    for (line, whole), word in zip(LINES.items(), done.stdout.splitlines(), strict=True):
        start, _, typed = line.rpartition(" ")
        assert f"{start} {word.rstrip('/') or typed}" == f"gpuvet {whole}"


def test_an_unknown_shell_is_bad_usage(gpuvet):
    done = gpuvet("completion", "bsh")
    assert (done.returncode, done.stdout, "did you mean 'bash'" in done.stderr) == (2, "", True)


def test_groff_has_no_warning_about_the_manual_page(build_dir):
    command = ["groff", "-man", "-Tutf8", "-ww", "-z", build_dir / "share/man/man1/gpuvet.1"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""


def test_man_shows_each_command_with_its_options(home, build_dir, helps):
    # Minimal images put a stub in man's place.
    man = "/usr/bin/man.REAL" if os.path.exists("/usr/bin/man.REAL") else "man"
    home["env"] |= {"MANWIDTH": "200", "MANPATH": str(build_dir / "share/man")}
    page = subprocess.run([man, "gpuvet"], **home, capture_output=True, text=True, check=True).stdout
    common, *parts = re.split(r"^   gpuvet (\w.*)$", page.partition("\nEXIT STATUS")[0], flags=re.MULTILINE)
    sections = {tuple(title.split()): text for title, text in zip(parts[::2], parts[1::2], strict=True)}
    assert sections.keys() == {words for words, text in helps.items() if "\nSubcommands:" not in text}
    for words, text in sections.items():
        heads = re.findall(r"^ {7}(-[\w-]+(?:, -[\w-]+)*)", common + text, re.MULTILINE)
        assert {name for head in heads for name in head.split(", ")} == spellings(helps[words]), words
        assert helps[words].splitlines()[0] in text

    reference = (REPOSITORY / "docs/commands.md").read_text()
    variables = re.findall(r"^ {7}([A-Z_]{8,})\b", page.partition("\nENVIRONMENT")[2], re.MULTILINE)
    assert "NO_COLOR" in variables
    assert [name for name in variables if f"`{name}`" not in reference] == []
