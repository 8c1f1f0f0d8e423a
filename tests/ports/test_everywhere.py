"""What every single-file build must do. It needs only Python and the fixtures, so real Windows and macOS run it too."""

import base64
import gzip
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from instr.test_versions import content
from ports.porting import ALL, ARM, IS_ON_LINUX, MACOS, PROGRAMS, WINDOWS, X86, copy_fixture, copy_raw, each, n_runs
from support import FIXTURES, run

every_port = each(*ALL)


@pytest.fixture
def profkit(port):
    return port.in_empty_root if port.name == X86 and not port.emulator else port


@every_port
def test_raw_profiles_of_every_release(profkit):
    files = sorted(FIXTURES.glob("instr/*/*.profraw"))
    assert len(files) > 25
    for raw in files:
        text = profkit("merge", "--text", "--keep-vtable-symbols", copy_fixture(raw, "in")).out
        assert content(text) == content(raw.with_suffix(".proftext").read_text(encoding="utf-8")), raw


@every_port
def test_an_indexed_profile_has_llvms_bytes_in_a_file_and_through_pipes(profkit):
    expected = (FIXTURES / "instr/clang-22/fe.profdata").read_bytes()
    assert b"\n" in expected
    profkit("merge", "--llvm-version=22", copy_raw("in"), "-o", "out")
    assert Path("out").read_bytes() == expected
    assert profkit("merge", "--llvm-version=22", "-", "-o", "out", stdin=expected).out == ""
    assert Path("out").read_bytes() == expected
    assert b"\r" not in profkit("show", "--all-functions", "-", stdin=expected).stdout


@every_port
@pytest.mark.parametrize("name", ["flat-22.binary", "flat-22-zlib-symbols.extbinary", "flat-22-split.extbinary"])
def test_sample_profiles(profkit, name):
    as_text = ["merge", "--sample", "--text"]
    expected = profkit(*as_text, copy_fixture("sample/flat.txt", "text")).out
    assert "classify" in expected
    profkit("merge", "--sample", "--compress-all-sections", copy_fixture(f"sample/{name}", "in"), "-o", "out")
    assert profkit(*as_text, "out").out == expected


@every_port
def test_threads_merge_a_tree(profkit):
    for number in range(40):
        copy_raw(f"tree/{number % 3}/{number}.profraw")
    profkit("merge", "-j", "4", "tree", "-o", "tree/all.profdata")
    profkit("merge", "-j", "4", "tree", "-o", "tree/all.profdata")
    assert n_runs(profkit, "tree/all.profdata") == 40
    assert sorted(path.name for path in Path("tree").iterdir()) == ["0", "1", "2", "all.profdata"]


@every_port
def test_merges_that_add_to_one_file_at_once_lose_nothing(port):
    port("merge", copy_raw("in"), "-o", "sum")
    merges = [port.start(port.program, "merge", "sum", "in", "-o", "sum") for _ in range(6)]
    for merge in merges:
        merge.communicate()
        assert merge.returncode == 0
    assert n_runs(port, "sum") == 7
    assert sorted(path.name for path in Path().iterdir()) == ["in", "sum"]


@every_port
def test_a_failure_leaves_the_old_output(profkit):
    Path("out").write_bytes(b"old")
    Path("short").write_bytes(Path(copy_raw("in")).read_bytes()[:200])
    assert "short: " in profkit("merge", "in", "short", "-o", "out", status=1).err
    assert "absent: cannot open: No such file" in profkit("merge", "absent", "-o", "out", status=1).err
    assert Path("out").read_bytes() == b"old"
    assert not list(Path().glob(".profkit*"))


@every_port
def test_coverage_in_every_format(profkit):
    for name in ("clang-18/subject.o", "clang-18/subject.profraw", "subject.c"):
        copy_fixture(f"coverage/{name}", Path(name).name)
    inputs = ["subject.o", "--instr-profile=subject.profraw", "--path-equivalence=/tmp,."]
    totals = json.loads(profkit("cov", "export", *inputs).out)["data"][0]["totals"]
    assert 0 < totals["lines"]["covered"] < totals["lines"]["count"]
    assert f"LH:{totals['lines']['covered']}\n" in profkit("cov", "export", "--format=lcov", *inputs).out
    assert "subject.c" in profkit("cov", "report", *inputs).out
    assert "subject.c" not in profkit("cov", "report", "--ignore-filename-regex", "s[a-z]+(t|x)\\.c$", *inputs).out
    profkit("cov", "show", "--format=html", "--output-dir=pages", *inputs)
    assert "main" in Path("pages/coverage/tmp/subject.c.html").read_text(encoding="utf-8")


@every_port
def test_top_diff_and_report_need_no_library(profkit):
    Path("a").write_bytes(b"_ZN4shop5totalEi:900:1\n 1: 900\n_RNvCs1_4shop3run:50:1\n 1: 50\n")
    Path("b").write_bytes(b"_ZN4shop5totalEi:100:1\n 1: 100\n_RNvCs1_4shop3run:850:1\n 1: 850\n")
    ranking = profkit("top", "a").out
    assert "shop::total(int)" in ranking and "shop::run" in ranking
    assert "shop::run" in profkit("diff", "a", "b").out
    profkit("report", "a", "-o", "a.html")
    packed = re.findall(r"H4sI[A-Za-z0-9+/=]+", Path("a.html").read_text(encoding="utf-8"))
    assert b"shop::total" in b"".join(gzip.decompress(base64.b64decode(part)) for part in packed)


@every_port
def test_llvms_names(port):
    links = port.prefix / "libexec" / "profkit"
    port.run(links / f"llvm-profdata{port.suffix}", "merge", copy_raw("in"), "-o", "out")
    assert n_runs(port, "out") == 1
    subject = FIXTURES / "coverage" / "clang-18" / "subject"
    report = ["report", subject.with_suffix(".o"), "-instr-profile", subject.with_suffix(".profdata")]
    assert "TOTAL" in port.run(links / f"llvm-cov{port.suffix}", *report).out


@every_port
def test_a_command_says_what_the_build_lacks(profkit):
    for name in ("app.debug", "counters.profraw"):
        copy_fixture(f"../correlate/clang-23/{name}", name)
    message = profkit("merge", "--debug-info=app.debug", "counters.profraw", "-o", "out", status=1).err
    assert "needs libdw" in message and "single-file build" in message and "glibc" in message


@each(WINDOWS, MACOS, ARM)
def test_recording_says_where_it_works(port):
    refusal = port("record", "true", status=1).err
    assert "Linux on x86-64" in refusal and ("with perf" in refusal) == (port.name == ARM)
    assert "Linux on x86-64" in port("pgo", "--build=make", "--train=true", status=1).err


@each(WINDOWS, MACOS)
def test_what_stays_on_linux_says_so(port):
    assert "runtime needs Linux" in port("flags", status=1).err
    assert port("flags", "--coverage").out == "-fprofile-instr-generate -fcoverage-mapping\n"
    assert "needs Linux" in port("merge", "--watch=.", "--remove-inputs", "-o", "out", status=1).err
    assert "-fprofile-generate" in port("flags", "--pgo=train").out


@each(X86, MACOS, WINDOWS)
def test_coverage_of_a_program_from_this_machines_clang(port):
    if port.emulator:
        pytest.skip("test_windows.py builds a program for Wine")
    shutil.copy(PROGRAMS / "counted.c", ".")
    clang = "clang-22" if IS_ON_LINUX else "clang"
    run(clang, "-fprofile-instr-generate", "-fcoverage-mapping", "counted.c", "-o", f"app{port.suffix}")
    lcov = port("cov", "run", "--format=lcov", "--", f"./app{port.suffix}", "7").out
    assert "FNDA:7,step\n" in lcov and "FNDA:0,unused\n" in lcov


@each(X86, MACOS)
def test_a_watcher_that_is_asked_to_stop_passes_that_on_and_writes_its_result(port):
    copy_raw("raw/a.profraw")
    waiting = [sys.executable, "-c", "import sys; print('ready', flush=True); sys.stdin.read()"]
    with port.start(
        port.program, "merge", "--watch=raw", "-o", "out", "--", *waiting, stderr=subprocess.PIPE
    ) as watcher:
        assert watcher.stdout.readline() == b"ready\n"
        watcher.terminate()
        assert watcher.wait(timeout=60) == 128 + 15
    assert n_runs(port, "out") == 1
