"""Reads the manual: its pages, their code blocks, and the commands in them.

A command is a line of an `sh` block, a `$` line of a `console` block, a code span in a table column that has one of
COMMAND_COLUMNS for its heading, or an example in a `--help`. Other code spans only mention things.
"""

import functools
import re
import sys
from dataclasses import dataclass

from support import BUILD, ROOT, run

PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
COMMAND_COLUMNS = {"Run", "Command", "To install"}

FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
SPAN = re.compile(r"`([^`]+)`")
# A line that is no comment, with its continuation lines and its here-document.
SHELL_COMMAND = re.compile(r"(?m)^(?![#\n])(?:.*<<'(\w+)'\n(?s:.*?)^\1$|(?:.*\\\n)*.+)")


@dataclass(frozen=True)
class Command:
    text: str
    section: str = ""
    output: str = ""  # as the page shows it, if it does


def read(page):
    return (ROOT / page).read_text()


def prose(page):
    return FENCE.sub("", read(page))


def blocks(page, language):
    return [body for label, body in FENCE.findall(read(page)) if label == language]


def in_script(script):
    return [re.sub(r" +# .*\Z", "", match[0]) for match in SHELL_COMMAND.finditer(script)]


def in_table(table):
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", row)] for row in table.splitlines()]
    cells = [cell for row in rows[2:] for title, cell in zip(rows[0], row, strict=True) if title in COMMAND_COLUMNS]
    # A span of one word, or one that starts with a flag, is a remark on the command before it.
    return [span.replace(r"\|", "|") for cell in cells for span in SPAN.findall(cell) if re.match(r"[^-]\S* ", span)]


def in_markdown(text):
    section = ""
    for part in re.finditer(rf"(?m)^## (.*)|^((?:\|.*\n)+)|(?s:{FENCE.pattern})", text):
        heading, table, language, body = part.groups()
        section = heading or section
        if table:
            yield from (Command(line, section) for line in in_table(table))
        elif language == "sh":
            yield from (Command(line, section) for line in in_script(body))
        elif language == "console":
            for line, output in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", body):
                yield Command(line, section, output)


def help_text(program, *arguments):
    if program == "profkit-cluster":
        return run(sys.executable, "-m", "profkit_cluster", *arguments, env={"PYTHONPATH": ROOT / "python"}).out
    return run(BUILD / program, *arguments).out


def commands_listed_by(*words):
    listing = help_text("profkit", *words, "--help").partition("\nCommands:\n")[2].split("\n\n")[0]
    return re.findall(r"(?m)^  (\w+) ", listing)


@functools.cache
def subcommands():
    """Those of two words too, such as `cov run`."""
    names = commands_listed_by()
    return names + [f"{name} {second}" for name in names for second in commands_listed_by(name)]


def help_pages():
    return [*(f"profkit {name} --help" for name in subcommands()), "profkit-cluster --help"]


def commands(page):
    """Those of a file, or of a request for help, in order."""
    if page.endswith(".md"):
        return list(in_markdown(read(page)))
    examples = help_text(*page.split()).split("\nExamples:\n")[1].split("\n\n")[0]
    return [Command(line) for line in in_script(re.sub(r"(?m)^  ", "", examples))]
