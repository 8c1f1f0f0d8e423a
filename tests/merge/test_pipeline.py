"""What a merge does in the same way for both kinds of profile."""

import itertools
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import BUILD, FIXTURES, PROFKIT, ROOT, SANITIZED_BUILD, profdata, profkit, run

FAST = BUILD / "profkit"  # for many runs at once, and under strace
either_kind = pytest.mark.parametrize("kind", ["instr", "sample"])


def save(path, kind, **counts):
    """A text profile with one count for each function."""
    if kind == "instr":
        text = ":ir\n" + "".join(f"{name}\n1\n1\n{count}\n\n" for name, count in counts.items())
    else:
        text = "".join(f"{name}:{count}:0\n 1: {count}\n" for name, count in counts.items())
    Path(path).write_text(text)
    return path


def last_count(*arguments):
    return int(re.findall(r"\d+", profkit("merge", "--text", *arguments).out)[-1])


@either_kind
@pytest.mark.parametrize(
    "words", ["total one -o total", "one link -o total", "total one -o link", "hard one -o total", "-f list -o ./total"]
)
def test_parallel_merges_into_one_file_keep_every_run(kind, words):
    save("one", kind, f=1)
    save("total", kind, f=1000)
    Path("list").write_text("one\ntotal\n")
    Path("link").symlink_to("total")
    if "hard" in words:
        os.link("total", "hard")
    merges = [subprocess.Popen([FAST, "merge", *words.split()]) for _ in range(24)]
    assert [merge.wait(120) for merge in merges] == [0] * 24
    assert last_count("total") == 1024


def test_a_merge_of_a_directory_never_takes_in_an_output_that_others_keep_replacing():
    Path("runs").mkdir()
    for i in range(200):
        save(f"runs/{i}", "instr", f=1)
    save("runs/sum", "instr", f=200)
    with ThreadPoolExecutor(1) as pool:
        # It pauses after opening the directory, so the output changes during each listing.
        tracer = ["strace", "-o", "trace", "-einject=getdents64:delay_exit=100000"]
        merge = pool.submit(run, *tracer, FAST, "merge", "runs", "-o", "runs/sum", "--dump-input-file-list")
        while not merge.done():
            os.replace(save("next", "instr", f=200), "runs/sum")
    assert "runs/199" in merge.result().out and "runs/sum" not in merge.result().out


@either_kind
@pytest.mark.parametrize(("words", "n_syncs"), [("one total", 2), ("one --subtract=total", 2), ("one", 0)])
def test_only_an_output_that_is_also_read_is_synced(kind, words, n_syncs):
    save("one", kind, f=5)
    save("total", kind, f=1)
    run("strace", "-o", "trace", "-etrace=fsync,/rename", FAST, "merge", "-j=1", *words.split(), "-o", "total")
    calls = re.findall(r"(?m)^(fsync|rename)", Path("trace").read_text())
    assert calls == (["fsync", "rename", "fsync"] if n_syncs else ["rename"])


@either_kind
@pytest.mark.parametrize("call", ["write", "ftruncate", "fsync"])
def test_a_kill_during_the_copy_over_a_linked_total_loses_no_count(kind, call):
    one = save("one", kind, f=1, g=1)
    for when in itertools.count(1):
        profkit("merge", save("old", kind, f=1000, g=1000), "-o", "total")
        if when == 1:
            os.link("total", "hard")
        tracer = ["strace", "-o", "trace", f"-einject={call}:signal=KILL:when={when}"]
        if run(*tracer, FAST, "merge", "-j=1", "total", one, "-o", "total", status=None).returncode == 0:
            break
        drafts_before = set(Path().glob(".profkit-tmp-*"))
        is_torn = Path("total").read_bytes().startswith(b"\x7ftorn")
        profkit("merge", "--failure-mode=all", "total", "--weighted-input=10,one", "-o", "total")
        assert last_count("hard") in ([1011] if is_torn else [1010, 1011])
        assert len(drafts_before - set(Path().glob(".profkit-tmp-*"))) == is_torn
    assert when > 1


@pytest.mark.parametrize(
    ("words", "is_kept"),
    [
        ("", True),
        ("--convert-sample-profile-layout=flat", True),
        ("--extbinary", False),
        ("--llvm-version=22", False),
        ("--gen-partial-profile=false --extbinary-write-vtable-type-prof=false", False),
    ],
)
def test_by_default_vtable_counts_and_the_partial_mark_survive_a_merge(words, is_kept):
    Path("text").write_text("f:4:1\n 1: 4\n 1: vtables A:4\n")
    profkit("merge", "text", "--gen-partial-profile", "-o", "part")
    profkit("merge", "part", "part", "--shard=1/2", "-o", "shard")
    profkit("merge", "part", "--shard=1/2", "-o", "empty")
    profkit("merge", "part", "shard", "empty", *words.split(), "-o", "sum")
    assert ("vtables A:8" in profdata("merge", "--sample", "--text", "sum").out) == is_kept
    assert is_partial("sum") == is_kept


def is_partial(path):
    return "partial" in profdata("show", "--sample", "--show-sec-info-only", path).out


def test_a_whole_input_makes_the_sum_whole():
    profkit("merge", save("whole", "sample", f=1), "--gen-partial-profile", "-o", "part")
    profkit("merge", "part", "whole", "-o", "sum")
    assert is_partial("part") and not is_partial("sum")


@either_kind
def test_every_list_counts(kind):
    Path("first").write_text(save("one", kind, f=1))
    Path("second").write_text("10,one\n")
    assert last_count("-f", "first", "-f", "", "-f", "second") == 11
    Path("bad").write_text("one\n0,one\n")
    assert "bad: line 2" in profkit("merge", "-f", "first", "-f", "bad", "-o", "out", status=1).err
    assert "named twice" in profkit("merge", "-f", "-", "-f", "-", "-o", "out", stdin=b"one", status=1).err


@pytest.mark.parametrize("mode", ["all", "warn"])
@pytest.mark.parametrize(
    ("total", "run_text"),
    [
        (":ir\nf\n1\n1\n500\n", ":fe\nf\n1\n1\n1\n"),
        ("[main:1 @ f]:500:0\n 1: 500\n", "f:1:0\n 1: 1\n"),
        ("f:500:0\n 1: 500\ndamaged\n", "f:1:0\n 1: 1\n"),
    ],
)
def test_a_lenient_merge_never_leaves_out_the_total_that_it_replaces(mode, total, run_text):
    for name, text in {"total": total, "run": run_text, "bad": "\0\1", "empty": ""}.items():
        Path(name).write_text(text)
    words = ["merge", f"--failure-mode={mode}", "--text", "bad", "run", "empty", "total", "bad"]
    assert "total: it is the output too" in profkit(*words, "-o", "total", status=1).err
    assert Path("total").read_text() == total
    Path("total").write_text(run_text)
    profkit(*words, "-o", "total")
    assert last_count("total") == 2


def test_a_script_may_hold_its_own_lock_on_the_output():
    save("total", "instr", f=1)
    run("flock", "total", PROFKIT, "merge", "total", "total", "-o", "total", timeout=60)
    assert last_count("total") == 2


def failing(path, call, error, when, *arguments):
    """Merges while one system call on one file fails. The result is None if there were not so many calls."""
    tracer = ["strace", "-o", "trace", "-P", path, "-P", Path(path).resolve(), f"-etrace={call}"]
    fault = f"-einject={call}:error={error}:when={when}"
    result = run(*tracer, fault, FAST, "merge", "-j=1", "--failure-mode=warn", "-o", "out", *arguments, status=None)
    return result if "INJECTED" in Path("trace").read_text() else None


@either_kind
@pytest.mark.parametrize(("call", "error"), [("openat", "EMFILE"), ("openat", "ENFILE"), ("pread64", "EIO")])
def test_a_failure_of_the_machine_never_makes_an_input_bad(kind, call, error):
    save("a", kind, f=1)
    save("b", kind, f=1)
    when = 1
    while result := failing("b", call, error, when, "--normalize", "a", "b"):
        if result.returncode == 0:  # only reading ahead failed
            assert last_count("out") == 2
            Path("out").unlink()
        else:
            assert "error: b: cannot" in result.err and not Path("out").exists()
        when += 1
    assert when > 3  # to tell the kind, to weigh it, and to add it


@either_kind
def test_a_forbidden_input_is_bad(kind):
    result = failing(save("b", kind, f=20), "openat", "EACCES", "1+", save("a", kind, f=1), "b")
    assert result.returncode == 0 and "left out 1 of 2" in result.err and last_count("out") == 1


@pytest.mark.parametrize("mode", [["--remove-inputs"], []])
def test_a_watcher_without_descriptors_sets_nothing_aside(mode):
    watch = [*mode, "--watch=in", "--", "true"]
    for when in range(1, 5):
        shutil.rmtree("in", ignore_errors=True)
        Path("in/profkit-watch-state/taken").mkdir(parents=True)
        save("in/a.proftext", "instr", f=1)
        taken = save("in/profkit-watch-state/taken/0000000000-b.proftext", "instr", f=20)
        result = failing(taken, "openat", "EMFILE", when, *watch)
        assert result or when > 2
        assert not list(Path("in").glob("*/bad/*"))
        assert (result and result.returncode) or last_count("out") == 21


@either_kind
def test_a_filter_does_not_change_what_normalising_does(kind):
    inputs = ["--normalize", save("a", kind, f=10, g=990), save("b", kind, f=10)]
    assert last_count(*inputs, "--function=^f$") == last_count(*inputs, "--no-function=g") == 1010


@pytest.mark.parametrize(
    ("good", "unlike"),
    [
        (":ir\nf\n1\n1\n7\n", ":fe\nf\n1\n1\n100\n"),
        ("f:7:0\n 1: 7\n", "f:100:0\n 1: 100\n !CFGChecksum: 1\n"),
        ("f:7:0\n 1: 7\n", "[g:1 @ f]:100:0\n 1: 100\n"),
    ],
)
def test_an_input_unlike_the_earlier_ones_is_bad_for_both_kinds(good, unlike):
    Path("good").write_text(good)
    Path("unlike").write_text(unlike)
    assert "--failure-mode=all merges the rest" in profkit("merge", "good", "unlike", "-o", "out", status=1).err
    assert "left out 1 of 3" in profkit("merge", "--failure-mode=warn", "good", "unlike", "good", "-o", "out").err
    assert last_count("out") == 14


def gcc_file(version):
    profkit("merge", "--gcc", f"--gcov-version={version}", save("text", "sample", f=5), "-o", f"v{version}")
    return f"v{version}"


@pytest.mark.parametrize(("versions", "expected"), [((2, 2), 2), ((3, 3), 3), ((2, 3), 3), ((407,), 407)])
def test_gccs_files_merge_into_gccs_format(versions, expected):
    inputs = [gcc_file(version) for version in versions]
    wanted = profkit("merge", "--gcc", f"--gcov-version={expected}", *inputs).stdout
    assert wanted.startswith(b"adcg") and profkit("merge", *inputs).stdout == wanted
    for k in (1, 2, 3):
        profkit("merge", f"--shard={k}/3", *inputs, "-o", f"shard{k}")
    assert profkit("merge", "shard1", "shard2", "shard3").stdout == wanted


def test_gccs_files_merge_into_llvms_format_when_that_is_called_for():
    path = gcc_file(2)
    extbinary = profkit("merge", "--extbinary", path).stdout
    Path("llvm-profdata").symlink_to(PROFKIT)
    assert run("./llvm-profdata", "merge", "--sample", path).stdout == extbinary
    for words in (["--llvm-version=22"], ["--use-md5"], [FIXTURES / "sample" / "flat.txt"]):
        assert profkit("merge", path, *words).stdout[:9] == extbinary[:9]


def test_a_killed_runs_file_stands_for_the_name_that_it_would_have_got():
    Path("d").mkdir()
    first, second = save("d/app.profkit-1_2.profraw", "instr", f=1), save("d/app.profkit-3_4.profraw", "instr", f=20)
    for other in ("d/app.profkit-x_1.profraw", "d/app.profkit-1_2", "d/app2.profkit-1_2.profraw"):
        save(other, "instr", f=300)
    assert last_count("d/app.profraw") == last_count(first, "d/app.profraw", second) == 21
    assert last_count("--weighted-input=2,d/app.profraw") == 42
    assert last_count("d/app") == 300
    assert "d/other.profraw: cannot open: No such file" in profkit("merge", "d/other.profraw", status=1).err
    for command in (["show", "--all-functions", "--counts"], ["top"], ["export", "--format=csv"]):
        assert "300" in profkit(*command, "d/app2.profraw").out
        assert "21" in profkit(*command, "d/app.profraw").out
    Path("d/app.profraw").touch()
    assert last_count("--max-loss=0", "d/app.profraw") == 21
    finished = save("d/app.profraw", "instr", f=4000)
    assert last_count(finished) == last_count(first, finished, second) == last_count(finished, f"./{first}") == 4021
    # The pieces of a directory's listing must add up to the directory.
    Path("list").write_text(f"{finished}\n")
    assert last_count("--input-files=list") == 4000


@either_kind
def test_the_example_accumulates(kind):
    source, library = ROOT / "examples" / "accumulate.c", SANITIZED_BUILD / "libprofkit.so"
    flags = ["-fsanitize=address,undefined", f"-I{ROOT / 'include'}", f"-Wl,-rpath,{SANITIZED_BUILD}"]
    run("clang-22", "-Wall", "-Werror", *flags, source, library, "-o", "accumulate")
    Path("runs").mkdir()
    Path("total").touch()
    save("runs/a", kind, f=1)
    save("runs/b", kind, f=20)
    for _ in range(2):
        assert run("./accumulate", "total", "runs").out == "merged 3 files\n"
    assert last_count("total") == 42
