"""What the pages link to or name exists: pages, headings, flags, commands, functions and variables."""

import functools
import re

import pytest
from manual import pages
from manual.exceptions import FLAGS_OF_OTHERS
from support import BUILD, ROOT, run

FLAG = re.compile(r"(?<![\w,=-])--[a-z][\w-]*")
each_page = pytest.mark.parametrize("page", pages.PAGES)


def links(page):
    return re.findall(r"\]\(([^)]+)\)", pages.prose(page))


def spans(page):
    return pages.SPAN.findall(pages.prose(page).replace("\n", " "))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", pages.prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = (ROOT / page).parent / path if path else ROOT / page
    return target.exists() and (not anchor or anchor in anchors(target))


@functools.cache
def flags_by_command():
    helps = {name: pages.help_text("profkit", *name.split(), "--help-hidden") for name in pages.subcommands()}
    helps["profkit-cluster"] = pages.help_text("profkit-cluster", "--help")
    return {name: set(re.findall(r"(?m)^ +(?:-[\w-]+, )?(--[\w-]+)", text)) for name, text in helps.items()}


def flags_in_scope(span):
    """A span that names a command has that command's flags; one that starts with a flag has any command's."""
    words = span.removeprefix("profkit ").split(" ")
    if FLAG.match(words[0]):
        return {"--version"}.union(*flags_by_command().values())
    return flags_by_command().get(" ".join(words[:2])) or flags_by_command().get(words[0])


def unknown_flags(span):
    known = flags_in_scope(span)
    return set(FLAG.findall(span)) - known if known else set()


@each_page
def test_links_resolve(page):
    assert [link for link in links(page) if not link.startswith("https://") and not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    table = pages.read("README.md").split("\n## Manual\n")[1]
    assert [page for page in pages.PAGES[1:] if f"]({page})" not in table] == []


def test_flags_exist():
    unknown = {flag: page for page in pages.PAGES for span in spans(page) for flag in unknown_flags(span)}
    assert {flag: page for flag, page in unknown.items() if flag not in FLAGS_OF_OTHERS} == {}
    assert FLAGS_OF_OTHERS.keys() - unknown.keys() == set()
    assert unknown_flags("profkit top --json --sparse") == {"--sparse"}
    assert unknown_flags("cov report --diff=- --line=1") == {"--line"}


def is_taken(word):
    takers = [name.split() for name, flags in flags_by_command().items() if word.split("=")[0] in flags]
    return any(run(BUILD / "profkit", *name, word, "--help", status=None).returncode == 0 for name in takers)


def test_the_values_of_flags_are_taken():
    """Those that are spelled out, and so are no placeholder in capitals."""
    ours = [span for page in pages.PAGES for span in spans(page) if flags_in_scope(span) and not unknown_flags(span)]
    words = {word for span in ours for word in re.findall(r"--[\w-]+=[a-z\d][\w.-]*", span)}
    assert "--failure-mode=warn" in words
    assert [word for word in words | {"--failure-mode=never"} if not is_taken(word)] == ["--failure-mode=never"]


@each_page
def test_commands_exist(page):
    text = "\n".join(spans(page) + [command.text for command in pages.commands(page)])
    assert set(re.findall(r"(?m)^profkit ([a-z]+)", text)) <= set(pages.subcommands())
    assert set(re.findall(r"\./dev (\w+)", text)) <= set(re.findall(r"(?m)^  (\w+) ", run(ROOT / "dev", "help").out))


@functools.cache
def identifiers_in_the_code():
    places = ["include", "src", "runtime", "cmake", "python", "bench", "CMakeLists.txt", "tests/test_differential.py"]
    return set(run("grep", "-rhoIE", r"\b(pk|PK|PROFKIT|profkit)_\w+", *places, cwd=ROOT).out.split())


@each_page
def test_functions_variables_and_files_exist(page):
    text = "\n".join(span for span in spans(page) if span not in ("PROFKIT_URL", "PROFKIT_TAG"))  # the reader's own
    assert set(re.findall(r"\b(?:pk|PK|PROFKIT|profkit_add)_\w+", text)) - identifiers_in_the_code() == set()
    paths = re.findall(r"(?m)^(?:src|tests|bench|python|include|cmake)/[a-z_/.-]*$", text)
    paths += [f"include/{header}" for header in re.findall(r"profkit/\w+\.h\b", text)]
    assert [path for path in paths if not (ROOT / path).exists()] == []
