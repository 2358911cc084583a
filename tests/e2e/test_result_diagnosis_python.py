"""Criteria and patterns are Python's, so Python itself says what `gpuvet result diagnosis` must find."""

import ast
import json
import random
import re
import warnings

from rule_files import rule, write_results, write_rules

VALUES = (-7.5, -1.0, -0.05, 0.0, 0.1, 1.0, 2.0, 12.25)
ATOMS = ("x", "x", "x", "0", "1", "2", "3", "0.1", ".5", "8e-2", "2.", "True", "False")
ARITHMETIC = ("+", "-", "*", "/", "//", "%", "**")
RELATIONS = ("<", "<=", ">", ">=", "==", "!=")


def report(gpuvet, nodes, rules):
    files = ["-d", write_results(gpuvet.folder, nodes), "-r", write_rules(gpuvet.folder, rules)]
    done = gpuvet("result", "diagnosis", *files, "--output-file-format", "json", "--output-dir", ".", "--json")
    return json.loads(done.stdout)


def number(rng, depth):
    """With few parentheses, so that precedence decides."""
    form = rng.randrange(10) if depth > 0 else 0
    if form < 2:
        return rng.choice(ATOMS)
    a, b = number(rng, depth - 1), number(rng, depth - 1)
    if form < 7:
        return f"{a}{rng.choice(ARITHMETIC)}{rng.choice(['', '', '-', ' +'])}{b}"
    if form == 7:
        return rng.choice([f"abs({a})", f"min({a}, {b})", f"max({a},{b},1)", f"-{a}"])
    return rng.choice([f"({a})", f"({a} or {b})", f"({a} and {b})", f"({truth(rng, depth - 1)})"])


def truth(rng, depth):
    form = rng.randrange(8) if depth > 0 else 0
    if form < 4:
        return number(rng, depth) + "".join(rng.choice(RELATIONS) + number(rng, 1) for _ in range(1 + form // 3))
    a, b, n = truth(rng, depth - 1), truth(rng, depth - 1), number(rng, depth - 1)
    return rng.choice(
        [f"{a} and {b}", f"{a} or {b}", f"not {a}", f"not {n}", f"bool({n})", f"({a}) if {n} else {b}", f"{n} and {a}"]
    )


class RealPowers(ast.NodeTransformer):
    """gpuvet has neither complex numbers nor integers without bound."""

    def visit_BinOp(self, node):
        self.generic_visit(node)
        return (
            ast.Call(ast.Name("power", ast.Load()), [node.left, node.right], []) if type(node.op) is ast.Pow else node
        )


def power(base, exponent):
    if isinstance(result := float(base) ** exponent, complex):
        raise ArithmeticError
    return result


def pythons_answer(criteria, x):
    tree = ast.fix_missing_locations(RealPowers().visit(ast.parse(criteria, mode="eval")))
    try:
        result = eval(compile(tree, "criteria", "eval"), {"power": power})(x)
    except ArithmeticError:
        return "ERROR"
    return {True: "VAL", False: None}[result] if isinstance(result, bool) else "ERROR"


def test_random_criteria_give_pythons_answers(gpuvet):
    rng = random.Random(1)
    criteria = ["lambda x:" + truth(rng, 3) for _ in range(1200)]
    nodes = {str(x): {f"b{i}/x": x for i in range(len(criteria))} for x in VALUES}
    document = report(gpuvet, nodes, {f"r{i}": rule(f"b{i}/x", text, "value") for i, text in enumerate(criteria)})
    assert "error" not in document
    found = {
        (criteria[int(i)], one["node"]): answer
        for one in document["not_accepted"]
        for i, answer in re.findall(r"b(\d+)/x\((VAL|ERROR)", one["issue_details"])
    }
    expected = {(text, str(x)): pythons_answer(text, x) for text in criteria for x in VALUES}
    assert {key: found.get(key) for key in expected} == expected
    assert all(list(expected.values()).count(answer) > 500 for answer in ("VAL", "ERROR", None))


NAMES = ("a/bw", "a/bw:1", "a/bw:10", "a:x/bw:1", "a/BW", "a/b+w", "a/bww", "a/é1", "a/b{,}", "a/:]", "ab/bw", "a/b\v")
PATTERNS = (
    *("a/bw:1", "a/bw:1$", r"a/bw\Z", r"a/bw:\d+", "a:*.*/bw", "a/b+w", r"a/\w\d", "a/(bw|BW)$", "a/bw{2}"),
    *("a/bw{,1}$", "a/bw{,}$", "a/bw(?!:)", "a/.*(?<=:)10", "a/(?i:bw)$", "a/b(?P<w>w)(?P=w)", "a/[[:alpha:]]"),
    *(r"a/\u00e9", r"a/\xe9", "a/[^a-z]", r"a/b\v", "a/[:b:]w", "a/[]b]", "a/x|bw", "a/", "a/b{,x}"),
)


def test_patterns_select_what_python_finds(gpuvet):
    rules = {f"r{i}": rule(pattern, f"lambda x:x>-{i}", "value") for i, pattern in enumerate(PATTERNS)}
    details = report(gpuvet, {"n": dict.fromkeys(NAMES, 1)}, rules)["not_accepted"][0]["issue_details"]
    found = {(PATTERNS[int(i)], name) for name, i in re.findall(r"(a.*?)\(VAL: \S+ Rule:lambda x:x>-(\d+)\)", details)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        pairs = [(pattern, name) for pattern in PATTERNS for name in NAMES if name != "ab/bw"]
        assert found == {(pattern, name) for pattern, name in pairs if pattern == name or re.search(pattern, name)}


def test_what_python_would_refuse_or_never_finish_is_refused(gpuvet):
    nodes = {"n": {"a/" + "a" * 60 + "!": 1}}
    for pattern, message in [
        (r"a/\h", "is not an escape"),
        ("a/(*ACCEPT)", "nothing for '*' to repeat"),
        (r"a/\x4", "needs 2 hexadecimal digits"),
        ("a/(a+)+$", "match limit exceeded"),
    ]:
        document = report(gpuvet, nodes, {"r": rule(pattern, "lambda x:x>0", "value")})
        assert document["exit_code"] == 2 and "rules.yaml:7: " in document["error"] and message in document["error"]
