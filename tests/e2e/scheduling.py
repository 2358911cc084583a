"""What the tests of schedulers share: a scripted scontrol, and the examples of docs/schedulers.md."""

import json
import re
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "schedulers.md"
WRONG_ANSWER = {"event": "mismatch", "message": "copy", "count": 1}

SCONTROL = """
import json, os, signal, sys
file = sys.argv[0] + ".json"
slurm = json.load(open(file))
words = sys.argv[1:]
slurm["calls"].append(words)
slurm["pid"] = os.getpid()
trouble = slurm["trouble"].get(words[0])
if words[0] == "update" and not trouble:
    change = dict(word.split("=", 1) for word in words[1:])
    slurm["state"] = slurm["state"].replace("+DRAIN", "") + ("+DRAIN" if change["State"] == "DRAIN" else "")
    slurm["reason"] = change.get("Reason", "")
with open(file + ".new", "w") as draft:
    json.dump(slurm, draft)
os.replace(file + ".new", file)
if trouble == "stall":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.pause()
elif trouble == "fail":
    sys.exit("slurm_load_node error: Unable to contact slurm controller (connect failure)")
elif trouble:
    print(trouble)
elif words[:2] == ["show", "node"]:
    reason = f"   Reason={slurm['reason']} [root@2026-03-01T09:30:00]\\n" if slurm["reason"] else ""
    print(f"NodeName={words[2]} Arch=x86_64\\n   State={slurm['state']} ThreadsPerCore=1\\n{reason}")
"""


class ScriptedSlurm:
    """One node. `trouble` maps "show" or "update" to "stall", "fail" or a text to print."""

    def __init__(self, folder):
        folder.mkdir()
        self.program = folder / "scontrol"
        self.program.write_text(f"#!{sys.executable} -IS\n{SCONTROL}")
        self.program.chmod(0o755)
        self.file = folder / "scontrol.json"
        self.file.write_text(json.dumps({"state": "IDLE", "reason": "", "calls": [], "trouble": {}, "pid": None}))
        self.env = {"PATH": folder, "SLURMD_NODENAME": "n07"}

    def __getitem__(self, key):
        return json.loads(self.file.read_text())[key]

    def set(self, **changes):
        self.file.write_text(json.dumps(json.loads(self.file.read_text()) | changes))

    def updates(self):
        return [call for call in self["calls"] if call[0] == "update"]


def example(containing):
    (block,) = [text for text in re.findall(r"^```\w*\n(.*?)^```", PAGE.read_text(), re.S | re.M) if containing in text]
    return block


def documented_script(name, program, folder):
    """The script as the page has it, with gpuvet at `program` and its folders of /var under `folder`."""
    text = example(f"\n# {name}\n").replace("/opt/gpuvet/bin/gpuvet", str(program)).replace("/var/", f"{folder}/")
    script = folder / Path(name).name
    script.write_text(text)
    script.chmod(0o755)
    return script
