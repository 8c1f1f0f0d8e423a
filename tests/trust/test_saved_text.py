"""Every kind of text input means the same however it was saved, and wherever it is."""

import shutil
from pathlib import Path

import pytest
from raw_profiles import Function, raw_profile
from support import profkit

FOLDER = "mes profils, été/测试 1"
TEXTS = {
    "instr/vtable.proftext": "merge --text {}",
    "instr/mcdc.proftext": "merge --text {}",
    "instr/temporalbyte.proftext": "merge --text {}",
    "sample/flat.txt": "merge --text {}",
    "sample/context.txt": "merge --text {}",
    "sample/symbols.txt": "merge sample/flat.txt --prof-sym-list={}",
    "heap.yaml": "show --memory {}",
    "list": "merge --text -f {}",
    "more-flags": "merge --text @{}",
    "renames": "merge --text sample/flat.txt -r {}",
    "rules": "merge --text instr/vtable.profraw --itanium-remapping-file={}",
    "new-symbols": "merge --text instr/vtable.profraw --itanium-remapping-file=rules --new-symbols={}",
    "hints": "prefetch -o - --from={}",
    "c.few": "gen --binary=c --format=text -o - --perfscript={}",
    "c-probes.unsymbolized": "gen --binary=c-probes --format=text -o - --unsymbolized-profile={}",
}
HARMLESS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "a BOM on every line": lambda text: "\ufeff\ufeff" + text.replace("\n", "\n\ufeff"),
    "blank lines around": lambda text: "\n\n" + text + "\n \n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last newline": lambda text: text.rstrip("\n"),
    "all at once": lambda text: "\ufeff\r\n" + text.replace("\n", " \r\n").rstrip(),
}
AMBIGUOUS = {
    "UTF-16": lambda text: text.encode("utf-16"),
    "CR alone": lambda text: (text + text).replace("\n", "\r").encode(),
}


def run_on(name, content, status=0):
    path = Path(FOLDER, "le fichier ñ.txt")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return profkit(*(word.format(path) for word in TEXTS[name].split()), status=status)


@pytest.mark.parametrize("name", TEXTS)
def test_text_means_the_same_however_it_was_saved(inputs, name):
    expected = profkit(*TEXTS[name].format(name).split()).stdout
    text = Path(name).read_text()
    for form, change in HARMLESS.items():
        assert run_on(name, change(text).encode()).stdout == expected, form
    for cause, change in AMBIGUOUS.items():
        assert cause in run_on(name, change(text), status=1).err


def test_paths_in_lists_may_have_spaces_commas_and_any_letters(inputs):
    Path(FOLDER).mkdir(parents=True)
    path = shutil.copy("instr/ir.profraw", f"{FOLDER}/ß 1.profraw")
    expected = profkit("merge", "--text", "--weighted-input=3,instr/ir.profraw").out
    escaped = path.replace(" ", "\\ ")
    for name, text in [
        ("list", f"{path}\r\n\r\n# twice more\r\n 2, {path} "),
        ("more-flags", f"\"{path}\"\r\n'{path}'\r\n{escaped}"),
    ]:
        assert run_on(name, text.encode()).out == expected
    profkit("merge", "--text", f"--weighted-input=3,{path}", "-o", f"{FOLDER}/résultat 1")
    assert Path(FOLDER, "résultat 1").read_text() == expected


@pytest.mark.parametrize("name", ["list", "more-flags", "renames", "sample/symbols.txt"])
def test_entries_that_end_in_nul_are_not_taken_for_one(inputs, name):
    """As `find -print0` writes them."""
    assert "line 1: it has a NUL byte" in run_on(name, b"instr/ir.profraw\0instr/ir.profdata\0", status=1).err


def test_sample_profiles_joined_by_cat_add_up(inputs):
    """Large enough to be read in pieces, some of which start at a mark."""
    part = "\ufeff# one run\nmain:3:1\n\ufeff 1: 1\n\ufeff\n 2: 2\n\ufeffmain:1:0\n 1: 1\n"
    assert run_on("sample/flat.txt", part.encode() * 100000).out == "main:400000:100000\n 1: 200000\n 2: 200000\n"


def test_a_second_header_is_named(inputs):
    result = run_on("instr/mcdc.proftext", "\ufeff:ir\nf\n1\n1\n5\n".encode() * 2, status=1)
    assert "line 6: the header line ':ir' comes after a function" in result.err


def test_a_name_that_would_lose_its_bom_is_not_written_as_text():
    Path("raw").write_bytes(raw_profile([Function("a", 1, [1]), Function("\ufeffa", 1, [1])]))
    Path("samples").write_text("f:1:1\n 1: 1 \ufeffg:1\n")
    for path in ("raw", "samples"):
        assert "text cannot hold the name" in profkit("merge", "--text", path, status=1).err
