"""Runs the commands that take SuperBench's rule files, and reads what they write as a user's tools would."""

import json
from html.parser import HTMLParser
from pathlib import Path

import openpyxl
import pytest
import yaml
from conftest import SHARED
from markdown_it import MarkdownIt

CASES = SHARED / "compat" / "superbench" / "cases"

ODD_NAMES = [
    "=1+1",
    "@SUM(A1)",
    "<b>bold</b>",
    "<r>rich</r>",
    "<1@a.b>",
    "a|b",
    "a\\|b",
    "end\\",
    "*a* _b_ ~~c~~",
    "`code`",
    "[link](target)",
    "![image](target)",
    "&amp; &#65;",
    'q"uote',
    "nœud-节点-🙂",
]


def rule(metrics, criteria="lambda x:x<-0.05", function="variance", categories="Slow", **more):
    fields = {"function": function, "criteria": criteria, "categories": categories, "metrics": metrics, **more}
    return {key: value for key, value in fields.items() if value is not None}


def summary_rule(metrics, statistics="mean", categories="All", **more):
    return {"statistics": statistics, "categories": categories, "metrics": metrics, **more}


def write(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def results_text(nodes):
    return "".join(json.dumps({**metrics, "node": name}) + "\n" for name, metrics in nodes.items())


def rules_text(rules):
    return yaml.safe_dump({"superbench": {"rules": rules}}, sort_keys=False, allow_unicode=True, width=10_000)


def write_results(folder, nodes):
    """This and the next two take the file's own text as well."""
    return write(folder, "results.jsonl", results_text(nodes) if isinstance(nodes, dict) else nodes)


def write_rules(folder, rules, name="rules.yaml"):
    return write(folder, name, rules_text(rules) if isinstance(rules, dict) else rules)


def write_baseline(folder, baseline):
    return write(folder, "baseline.json", json.dumps(baseline) if isinstance(baseline, dict) else baseline)


def column(metric, *values):
    """A node for each value."""
    return {f"n{i}": {metric: value} for i, value in enumerate(values)}


class Page(HTMLParser):
    """The headings and table rows of some HTML, in which any other markup is an error."""

    def __init__(self, html):
        super().__init__()
        self.headings, self.rows, self.open = [], [], None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        assert tag in ("h2", "table", "thead", "tbody", "tr", "th", "td") and not attrs, tag
        if tag == "tr":
            self.rows.append([])
        if tag in ("h2", "th", "td"):
            self.open = self.headings if tag == "h2" else self.rows[-1]
            self.open.append("")

    def handle_endtag(self, tag):
        self.open = None

    def handle_data(self, data):
        if self.open is None:
            assert not data.strip(), data
        else:
            self.open[-1] += data


def page_of(file):
    text = file.read_text(encoding="ascii" if file.suffix == ".html" else "utf-8")
    return Page(text if file.suffix == ".html" else MarkdownIt().enable(["table", "strikethrough"]).render(text))


def values_of(sheet):
    assert all(cell.data_type != "f" and not cell.hyperlink for row in sheet.iter_rows() for cell in row)
    return [list(row) for row in sheet.values]


def workbook_of(file):
    return openpyxl.load_workbook(file)


def golden_cases(prefix):
    """With one that skips, if the reference data is absent."""
    names = sorted(path.name for path in CASES.glob(f"{prefix}-*")) or [prefix]
    return [pytest.param(name, marks=pytest.mark.needs_shared) for name in names]


def check_golden_case(gpuvet, name):
    """To the byte, which is more than the contract asks of JSON."""
    case = CASES / name
    words = [case / word if (case / word).is_file() else word for word in (case / "args").read_text().split()]
    done = gpuvet("result", *words, "--output-dir", "out")
    assert done.returncode == 0, done.stderr

    def files(folder):
        return {file.name: file.read_text() for file in Path(folder).iterdir()}

    assert files(gpuvet.folder / "out") == files(case / "expected")
