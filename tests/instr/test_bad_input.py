"""Bad input is named, adds nothing, and never harms an output."""

import gzip
import os
import signal
import subprocess
from pathlib import Path

import pytest
from raw_profiles import IR, Function, raw_profile
from support import FIXTURES, PROFKIT, profdata, profkit, run

OWN = FIXTURES / "instr" / "clang-22"
FE, IR_RAW, INDEXED = (OWN / name for name in ("fe.profraw", "ir.profraw", "ir.profdata"))


def changed(path, offset, new):
    data = path.read_bytes()
    return data[:offset] + new + data[offset + len(new) :]


BAD_FILES = {
    "offset 0x400: truncated: 1,024 of 1,736 bytes": FE.read_bytes()[:1024],
    "truncated: 60 of 128 bytes: the file ends inside the header": FE.read_bytes()[:60],
    "truncated: 1,000 of 2,440 bytes": INDEXED.read_bytes()[:1000],
    "the file ends inside the value data": IR_RAW.read_bytes()[:-8],
    "offset 0x8: raw version 99": changed(FE, 8, b"\x63"),
    "offset 0x8: indexed version 99": changed(INDEXED, 8, b"\x63"),
    "damaged: the header announces": changed(FE, 31, b"\x10"),
    "offset 0xe0: damaged: function record 1 has no name": changed(FE, 224, b"\0"),
    "damaged: function record 1 points outside the counters": changed(FE, 243, b"\x7f"),
    "in the names: damaged: compressed data": changed(FE, 1600, b"\0\0"),
    "is a contextual profile, which profkit does not read": b"CTXP\1\x08\0\0<\0\0\0",
    "does not match its stored hash": INDEXED.read_bytes().replace(b"classify", b"classifx"),
    "what follows the profile is not another profile": FE.read_bytes() + b"some other text",
    "the file is compressed; unpack it": gzip.compress(FE.read_bytes()),
    "the file is an ELF program": b"\x7fELF" + bytes(60),
    "line 2: expected a function hash, found 'to self'; is this file a profile?": b"note\nto self\n",
    "line 1: the lines end in CR alone": b"# comment\rf\r1\r1\r5\r",
    "the file is a sample profile in text": b"started 12:30:45\n",
    "cannot hold so many different names": raw_profile([Function("f" + "\1g" * 100000, 1, [1])]),
    "line 4: truncated: the file ends where a count should be": b"f\n1\n2\n5\n",
}


@pytest.mark.parametrize("message", BAD_FILES)
@pytest.mark.parametrize("threads", [1, 3])
def test_a_bad_file_is_named_with_its_cause_and_adds_nothing(message, threads):
    """The good file comes first, so that the bad one is compared with a layout that is known already."""
    Path("bad").write_bytes(BAD_FILES[message])
    good = IR_RAW if "value data" in message or BAD_FILES[message][0] == 0xFF else FE
    Path("out").write_text("older")
    merge = ["merge", "--llvm-version=22", "-j", threads, "-o", "out", good]
    err = profkit(*merge, "bad", good, "bad", status=1).err.splitlines()
    assert [line.startswith("warning: bad: ") and message in line for line in err] == [True, True, False]
    assert Path("out").read_text() == "older"
    assert sorted(os.listdir()) == ["bad", "out"]

    profkit(*merge, "bad", good, "bad", "--failure-mode=all")
    lenient = Path("out").read_bytes()
    profkit(*merge, good)
    assert lenient == Path("out").read_bytes()


def test_a_sound_module_adds_nothing_if_a_later_one_in_its_file_is_bad():
    sound = raw_profile([Function("f", 1, [5])])
    unnamed = raw_profile([Function("g", 1, [7])], per_chunk=1).replace(b"\x78\x9c", b"\x78\x00")
    Path("good").write_bytes(sound)
    Path("bad").write_bytes(sound + unnamed)
    for threads in (1, 4):
        result = profkit("merge", "--text", "--failure-mode=all", "-j", threads, *["bad", "good"] * 10)
        assert result.out.split()[-1] == "50"
        assert result.err.count("bad: offset") == 10


def test_a_stray_log_does_not_turn_it_into_a_sample_merge():
    Path("log").write_text("started 12:30:45\n")
    assert profkit("merge", "--text", "--failure-mode=all", "log", FE).out == (OWN / "fe.proftext").read_text()


def test_of_two_faults_the_same_is_reported_on_any_number_of_threads():
    functions = [Function(f"{'long' * 50}{n}", 1, [1]) for n in range(5000)]
    for name, count in (("one", 1), ("two", 2**60)):
        whole = raw_profile([*functions, Function("last", 1, [count])], per_chunk=5000)
        Path(name).write_bytes(whole.replace(b"last", b"lost"))
    for threads in (1, 4):
        assert (
            profkit("merge", "-j", threads, "one", "two", "two", "two", "-o", "out", status=1).err.count("has no name")
            == 4
        )


def test_loss_is_reported_and_limited():
    Path("cut").write_bytes(FE.read_bytes()[:1000])
    Path("empty").touch()
    merge = ["merge", "--llvm-version=22", "-o", "out", FE, FE, "empty"]
    assert profkit(*merge).err == ""
    assert "left out 1 of 3 inputs" in profkit(*merge, "--max-loss=33", status=1).err
    Path("out").unlink()
    assert "more than --max-loss=49.5" in profkit(*merge, "cut", "--failure-mode=warn", "--max-loss=49.5", status=1).err
    assert not Path("out").exists()
    for mode in ("all", "warn"):
        err = profkit(*merge, "cut", f"--failure-mode={mode}", "--max-loss=50").err
        assert "left out 2 of 4 inputs (50%, 1 empty) and 1,000 of 4,472 bytes" in err
    profkit("merge", "cut", "-o", "out", "--failure-mode=all", status=1)
    profkit("merge", "cut", "-o", "out", "--failure-mode=warn")
    assert "absent: cannot open" in profkit(*merge, "absent", "--failure-mode=warn", status=1).err


@pytest.mark.parametrize(
    "other", ["fe.profraw", "fe.proftext", "fe.profdata", "entryfirst.profraw", "temporalbyte.profraw"]
)
def test_counters_that_mean_different_things_never_mix(other):
    assert f"{other}: it has" in profkit("merge", IR_RAW, OWN / other, "-o", "out", status=1).err
    lenient = profkit("merge", "--text", "--failure-mode=all", "-j", 2, IR_RAW, OWN / other, OWN / other)
    assert lenient.out == (OWN / "ir.proftext").read_text()


def test_an_entry_counter_moves_the_others_under_the_same_hash():
    """So llvm-profdata, which adds such profiles, gives wrong counts."""
    plain, moved = (
        profdata("show", "--counts", "--function=main", OWN / f"{n}.profraw").out.splitlines()
        for n in ("ir", "entryfirst")
    )
    assert plain[2:4] == moved[2:4]
    assert plain[4].startswith("    Block counts") and plain[4] != moved[4]


def test_an_input_without_records_does_not_change_the_kind():
    Path("none").write_bytes(raw_profile([], flags=IR))
    for inputs in (["none", FE], [FE, "none"]):
        assert profkit("merge", "--text", *inputs).out == (OWN / "fe.proftext").read_text()


def test_a_failed_write_keeps_the_older_output():
    Path("out").write_text("older")
    result = run("bash", "-c", f"trap '' XFSZ; ulimit -f 1; {PROFKIT} merge {IR_RAW} -o out", status=1)
    assert "out: cannot write: File too large" in result.err
    assert (os.listdir(), Path("out").read_text()) == (["out"], "older")


def test_a_merge_killed_in_mid_write_leaves_nothing():
    """The limit on file size kills it after its first kilobyte."""
    Path("out").write_text("older")
    result = subprocess.run(["bash", "-c", f"ulimit -c 0 -f 1; exec {PROFKIT} merge {IR_RAW} -o out"], check=False)
    assert result.returncode == -signal.SIGXFSZ
    assert (os.listdir(), Path("out").read_text()) == (["out"], "older")
