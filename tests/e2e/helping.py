"""Reads the commands and options out of --help, which is what the parser really takes."""

import re


def commands_of(gpuvet, words=()):
    """Each command's help, by its words. It includes those that only group others."""
    text = gpuvet(*words, "--help").stdout
    found = {words: text}
    for name in re.findall(r"^  ([a-z][\w-]*)", text.partition("\nSubcommands:")[2], re.MULTILINE):
        found |= commands_of(gpuvet, (*words, name))
    return found


def options_in(text):
    """Every spelling, with `=` if it takes a value and `=...` if several; and `<name>` for a positional."""
    found = set()
    for names, value in re.findall(r"^  (-\S+)((?: \S+)*)", text, re.MULTILINE):
        kinds = ["=", "=..."] if value.endswith("...") else ["="] if value else [""]
        found |= {name + kind for name in names.split(",") for kind in kinds}
    found |= {f"{name}=" for name in re.findall(r"\(or (-\w+)\)", text)}
    return found | {f"<{name}>" for name in re.findall(r"^Positionals:\n  (\w+)", text, re.MULTILINE)}
