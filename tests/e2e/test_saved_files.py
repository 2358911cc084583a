"""Each kind of file, as people save it, gives the clean file's result or a message that names the cause."""

import gzip
import re

import pytest
from rule_files import write

FILES = {
    "suite.yaml": """superbench:
  enable: [command]
  benchmarks:
    command:
      timeout: 90.5
      parameters: {command: echo café}
""",
    "hosts.txt": "gpu1\ngpu2 slots=8\ngpu[3-4]\n",
    "inventory.ini": "[gpu]\ngpu[1:3]\nspare ansible_port=2222\n[gpu:vars]\nansible_user=admin\n",
    "inventory.yaml": "gpu:\n  hosts:\n    gpu[1:3]:\n    spare: {ansible_port: 2222}\n",
    "rules.yaml": """superbench:
  rules:
    slow:
      function: variance
      criteria: 'lambda x: x < -0.05'
      categories: Slow
      metrics: copy/bw
""",
    "baseline.json": '{\n"copy/bw": 55.5\n}\n',
    "results.jsonl": '{"node": "n1", "copy/bw": 55.25}\n{"node": "n2", "copy/bw": 52.5}\n',
    "monitor.csv": "Timestamp,CPU_Usage (%),GPU0_Usage (%)\n"
    + "".join(f"2024-02-14 21:06:1{row},{row}.5,{row * row}.25\n" for row in range(6)),
}
PLAN = "run -c suite.yaml --dry-run"
DIAGNOSIS = "result diagnosis -d results.jsonl -r rules.yaml -b baseline.json --output-dir out"
COMMANDS = {
    "suite.yaml": PLAN,
    **{name: f"{PLAN} -f {name}" for name in ("hosts.txt", "inventory.ini", "inventory.yaml")},
    **dict.fromkeys(("rules.yaml", "baseline.json", "results.jsonl"), DIAGNOSIS),
    "monitor.csv": "result report monitor.csv --plots out --output-dir out",
}


def change(old, new):
    return lambda text: re.sub(old, new, text)


def titled(title):
    return lambda text: f"{title}\n{text}"


decimal_commas = change(r"(\d)\.(\d)", r"\1,\2")

FOR_EVERY_KIND = {
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": change("\n", "\r"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian, no BOM": lambda text: text.encode("utf-16-be"),
    "stray spaces, blank rows, no last line end": lambda text: "\n" + text.replace("\n", "  \n \n").rstrip("\n"),
}
FOR_ONE_KIND = {
    "hosts.txt": {"a sheet's column": change(r"(?m)^(\S+).*$", r'"\1",,'), "a comment": titled("# Rack 7")},
    "baseline.json": {"spaces in a name": change("copy/bw", " copy/bw "), "quoted": change("55.5", '"55.5"')},
    "results.jsonl": {"spaces in a name": change('"copy/bw": 52', '" copy/bw ": 52')},
    "monitor.csv": {
        "a title row": titled("Burn-in of rack 7,,"),
        "semicolons and decimal commas": lambda text: decimal_commas(text.replace(",", ";")),
    },
}
REFUSED = [
    ("suite.yaml", titled("My suite"), "suite.yaml:1: not valid YAML: the line is not 'key: value'"),
    ("suite.yaml", change("timeout: ", "timeout:"), "suite.yaml:5: not valid YAML: the line is not 'key: value'"),
    ("suite.yaml", decimal_commas, "suite.yaml:5: 'timeout' must be a number of seconds"),
    ("suite.yaml", lambda text: text.encode("cp1252"), "suite.yaml:6: this text is not UTF-8"),
    ("hosts.txt", titled("Hostname"), "hosts.txt:1: this looks like a title or a column's heading"),
    ("hosts.txt", titled("host,ip"), "hosts.txt:1: this looks like a title"),
    ("hosts.txt", titled("Rack 7"), "hosts.txt:1: a bare number"),
    ("hosts.txt", change("slots=", ""), "hosts.txt:2: a bare number"),
    ("hosts.txt", change(r"gpu(\d)", r"127.0.0.\1 gpu\1"), "both an address and a name"),
    ("hosts.txt", change("\n", ";\n"), "hosts.txt:1: separate names by spaces or commas"),
    ("inventory.ini", titled("Our nodes"), "inventory.ini:1: a line of an inventory has one host"),
    ("inventory.yaml", change("    ", "\t"), "inventory.yaml:3: not valid YAML: the line is indented with a tab"),
    ("rules.yaml", decimal_commas, "rules.yaml:5: criteria: at character 17, a number has a comma"),
    ("rules.yaml", change("'(.*)'", "\u2018\\1\u2019"), "rules.yaml:5: not valid YAML: the line holds typeset quotes"),
    ("rules.yaml", change("copy/bw", "copy/bw\u00a0"), "it has a stray or a no-break space"),
    ("baseline.json", decimal_commas, "baseline.json:2: this is not JSON: a number has a comma"),
    ("baseline.json", change("55.5", '"55,5"'), "write it without a comma"),
    ("baseline.json", change("55.5", "55.5,"), "a comma follows the last value"),
    ("baseline.json", titled("// H100"), "baseline.json:1: this is not JSON: it does not start with '{'"),
    ("results.jsonl", decimal_commas, "results.jsonl:1: node 'n1': the result is not a JSON object: a number has a"),
    ("results.jsonl", titled("Rack 7"), "results.jsonl:1: the result is not a JSON object: it does not start with"),
    ("results.jsonl", change("{", "{\n"), "several objects follow one another"),
    ("results.jsonl", change("}", "},"), "a comma follows the object"),
    ("results.jsonl", change('"', "'"), "JSON has no single quotes"),
    ("results.jsonl", lambda text: text.replace("n1", "né").encode("cp1252"), "it is not UTF-8"),
    ("results.jsonl", lambda text: gzip.compress(text.encode(), mtime=0), "it is compressed"),
    ("monitor.csv", lambda text: text + "Total,18,56.5\n", "monitor.csv:8: 'Total' is not a time"),
    ("monitor.csv", decimal_commas, "monitor.csv:2: the row has more cells than there are headings"),
]


def read(gpuvet, name, save=str, *options, env=None):
    for other, text in FILES.items():
        write(gpuvet.folder, other, save(text) if other == name else text)
    return gpuvet(*COMMANDS[name].split(), "--json", *options, env=env)


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_same_however_it_was_saved_and_in_a_locale_with_decimal_commas(gpuvet, comma_locale, name):
    def result(save=str, env=None):
        done = read(gpuvet, name, save, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout, {plot.name: plot.read_text() for plot in gpuvet.folder.glob("out/*.svg")}

    clean = result()
    assert result(env=comma_locale) == clean
    for form, save in (FOR_EVERY_KIND | FOR_ONE_KIND.get(name, {})).items():
        assert result(save) == clean, form


@pytest.mark.parametrize(("name", "save", "cause"), REFUSED, ids=[case[2] for case in REFUSED])
def test_a_file_that_cannot_be_taken_as_it_is_gets_a_message_with_the_cause(gpuvet, name, save, cause):
    done = read(gpuvet, name, save, *(["--fail-on-defect"] if name == "rules.yaml" else []))
    assert done.returncode in (2, 3)
    assert cause in done.stderr + done.stdout


@pytest.mark.parametrize("hosts", ["node\nhost\nserver", "1 2 3", "127.0.0.1 n1\nn2", "127.0.0.1 127.0.0.2\n::1 ::2"])
def test_odd_names_of_hosts_are_not_taken_for_headings_or_columns(gpuvet, hosts):
    assert f"all {len(hosts.split())} nodes" in read(gpuvet, "hosts.txt", lambda _: hosts).stderr
