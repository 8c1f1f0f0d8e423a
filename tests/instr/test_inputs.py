"""The ways in which scripts name inputs and outputs."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from support import FIXTURES, profdata, profkit

RAW = FIXTURES / "instr" / "clang-22" / "ir.profraw"
TEXT = FIXTURES / "instr" / "clang-22" / "vtable.proftext"


def runs_in(path):
    """How many runs of the fixture's program a profile adds up to."""
    totals = [int(profkit("show", p).out.split("Total count: ")[1]) for p in (path, RAW)]
    assert totals[0] % totals[1] == 0
    return totals[0] // totals[1]


@pytest.fixture(autouse=True)
def two_runs(in_empty_directory):
    Path("d/sub").mkdir(parents=True)
    for name in ("d/a b.profraw", "d/sub/é.anything"):
        shutil.copyfile(RAW, name)
    Path("list").write_text("d/a b.profraw\nd/sub/é.anything\n")
    Path("words").write_text("'d/a b.profraw' @more")
    Path("more").write_text('d/sub/é.anything -o "out"')


@pytest.mark.parametrize(
    "command",
    [
        "-sparse -f list -o out -failure-mode=all",
        "-f - -sparse -o out --num-threads 2",
        "-o out -sparse=true -f list",
        "-output=out d",
        "-output out d/",
        "-j=1 -sparse d -o=out",
        "--input-files=list --output=out",
        "--weighted-input=2,d/sub -o out",
        "@words",
    ],
)
def test_a_call_gives_llvms_bytes(command):
    options = {"stdin": Path("list").read_bytes()}
    profdata("merge", *command.split(), "-j", "1", **options)
    Path("out").rename("theirs")
    assert profkit("merge", *command.split(), "--llvm-version=22", **options).err == ""
    assert Path("out").read_bytes() == Path("theirs").read_bytes()
    assert runs_in("out") == 2


def test_a_named_output_is_an_input_too_but_a_directory_never_takes_it_in():
    for _ in range(3):
        profkit("merge", "d", "-o", "d/out")
        assert runs_in("d/out") == 2
    profkit("merge", RAW, "d/out", "-o", "d/out")
    assert runs_in("d/out") == 3


def test_pipes_carry_profiles_in_and_out():
    Path("out").write_bytes(profkit("merge", "-", RAW, stdin=RAW.read_bytes()).stdout)
    assert runs_in("out") == 2
    assert profkit("show", "-", stdin=Path("out").read_bytes()).out == profkit("show", "out").out


def test_an_output_keeps_its_link_and_its_mode():
    os.symlink("d/real", "link")
    profkit("merge", RAW, "-o", "link")
    os.chmod("d/real", 0o640)
    profkit("merge", RAW, RAW, "-o", "link")
    assert Path("link").is_symlink()
    assert stat.S_IMODE(os.stat("d/real").st_mode) == 0o640
    assert runs_in("d/real") == 2


def test_a_loop_of_directories_is_refused():
    os.symlink("..", "d/sub/up")
    assert "a link leads back to its parent" in profkit("merge", "d", "-o", "out", status=1).err


@pytest.mark.parametrize("faults", [["absent", "0,in"], ["0,in", "absent"]])
def test_a_long_list_reports_its_first_fault_on_any_number_of_threads(faults):
    Path("in").write_text("f\n1\n1\n1\n")
    Path("list").write_text("in\n" * 2500 + "\n".join(faults))
    serial, shared = (profkit("merge", "-j", threads, "-f", "list", status=1) for threads in (1, 3))
    assert "2501" in serial.err.replace(",", "") and faults[0] in serial.err
    assert shared.err == serial.err


def test_a_file_name_in_a_list_may_have_a_comma():
    shutil.copyfile(RAW, "x,y")
    Path("list").write_text("x,y\n3,x,y\n")
    profkit("merge", "-f", "list", "-o", "out")
    assert runs_in("out") == 4


AS_SAVED = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n \n"),
    "trailing spaces": lambda text: text.replace(b"\n", b" \t\n"),
    "no last newline": lambda text: text.rstrip(),
}


@pytest.mark.parametrize("save", AS_SAVED.values(), ids=AS_SAVED)
def test_text_as_people_save_it(save):
    files = {
        "profile": TEXT.read_bytes(),
        "list": b"2,profile\n",
        "names": b"main start\n",
        "words": b"-f list\n-r names\n",
    }
    results = []
    for change in (lambda text: text, save):
        for name, text in files.items():
            Path(name).write_bytes(change(text))
        results.append(profkit("merge", "--text", "--keep-vtable-symbols", "@words").out)
    assert results[0] == results[1]
    assert "\nstart\n" in results[0]


def test_utf_16_is_named():
    Path("profile").write_text(TEXT.read_text(), encoding="utf-16")
    assert "profile: line 1: the text is UTF-16" in profkit("merge", "profile", "-o", "out", status=1).err
