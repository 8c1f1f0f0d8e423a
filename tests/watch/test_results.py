"""A merge that went through the stored sum equals an ordinary one, with any flags."""

import json
import random
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from random_profiles import InstrProgram, temporal_profile
from raw_profiles import IR, Function, raw_profile
from support import FIXTURES, SHARED, needs_shared, profkit, run
from watch.helpers import FAST, REMOVE, STATE, left, ordinary, put, raw, result, watch

SUM = STATE / "sum"


def check_in_instalments(root, profiles, *flags, **options):
    """Each profile comes in a run of its own. Only the last run, which reads nothing else, has the flags."""
    root.mkdir()
    for profile in profiles:
        put("p.profraw", profile, root)
        watch(REMOVE, cwd=root, status=None, **options)
    assert not (root / "in/p.profraw").exists()
    expected = run(FAST, "merge", "all", "-o", "-", *flags, cwd=root, status=None)
    done = watch(*flags, cwd=root, status=expected.returncode, **options)
    assert expected.returncode or result(root) == expected.stdout, root
    assert ("--llvm-version" in done.err) == ("--llvm-version" in expected.err)


def check_each(files, **options):
    def check(index):
        check_in_instalments(Path(str(index)), [files[index].read_bytes()] * 2, "--keep-vtable-symbols", **options)

    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(check, range(len(files))))) > 10


def test_every_kind_of_file_keeps_its_content_and_its_choice_of_version():
    check_each(sorted((FIXTURES / "instr").glob("*/*.profraw")))


@needs_shared
def test_so_do_the_shared_files():
    check_each(sorted((SHARED / "versions").glob("*/*.profraw")), program=FAST)


def test_random_profiles_with_random_flags():
    Path("names").write_text("fn0 fn1\nfn1 fn2\nmain start\n_ZTV1A _ZTV1B\n")
    choices = [
        ["--sparse"],
        ["--text"],
        ["--function=fn"],
        ["--no-function=1"],
        ["--scale=2/3"],
        ["--subtract=all/00000"],
        ["--keep-vtable-symbols"],
        ["--llvm-version=22"],
    ]
    renames = [[], ["--remapping-file=../names"], ["--renames=../names"], ["--path-prefix=lib=src/lib"]]

    def check(seed):
        rng = random.Random(seed)
        program = InstrProgram(rng)
        profiles = [program.profile(edited=0.1).encode() for _ in range(rng.randint(1, 3))]
        flags = [*rng.choice(renames), *(flag for choice in rng.sample(choices, 2) for flag in choice)]
        check_in_instalments(Path(str(seed)), profiles, *flags)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(check, range(40)))


def test_the_flags_of_an_earlier_run_leave_no_mark():
    Path("names").write_text("f0 f1\nf1 f2\n")
    flags = ["--sparse", "--no-function=f3", "--renames=names", "--scale=1/3"]
    for seed in range(3):
        put("a.profraw", raw(seed))
        watch(REMOVE, *flags)
        assert result() == ordinary(*flags)
    watch(REMOVE)
    assert result() == ordinary()


@pytest.mark.parametrize("name", ["clang-11/fe", "clang-18/mcdc", "clang-22/fe", "clang-22/ir", "clang-22/vtable"])
def test_watched_jobs_end_at_the_bytes_of_one_merge(name):
    profile = FIXTURES / "instr" / f"{name}.profraw"
    for job in map(Path, "ab"):
        job.mkdir()
        put("p.profraw", profile.read_bytes(), job)
        watch(REMOVE, "--intermediate", cwd=job)
    for flags in [["--keep-vtable-symbols"], ["--llvm-version=18"]]:
        one, two = (profkit("merge", *flags, *paths, status=None) for paths in ([profile] * 2, ["a/out", "b/out"]))
        assert (two.returncode, two.stdout) == (one.returncode, one.stdout)


def test_the_sum_keeps_a_function_that_conflicts_only_in_its_own_job():
    two, three, valued = "f\n7\n2\n1\n2\n", "f\n7\n3\n5\n5\n5\n", "f\n7\n2\n10\n20\n1\n1\n1\n1\n8:3\n"
    Path("other-job").write_text(":ir\n" + two)
    for text in [three, two, valued, three, two]:
        put("p.proftext", f":ir\n{text}".encode())
        done = watch(REMOVE, "--loss-report=loss")
        assert result() == ordinary()
    assert f"{SUM}: f: counter mismatch" in done.err and json.loads(Path("loss").read_text())["n_conflicts"] == 1
    watch(REMOVE, "--intermediate")
    whole = profkit("merge", "--text", "other-job", "out").out
    assert whole == profkit("merge", "--text", "other-job", "all").out and "13\n26\n" in whole


def test_counts_saturate_across_runs():
    for _ in range(3):
        put("a.proftext", f":ir\nf\n1\n1\n{2**63}\n".encode())
        done = watch(REMOVE)
    assert "counter overflow" in done.err and result() == ordinary()


def test_traces_need_the_same_limits_as_before():
    put("a.proftext", temporal_profile(random.Random(1), 10, 5).encode())
    limit = "--temporal-profile-trace-reservoir-size=3"
    watch(REMOVE, limit)
    assert "give the same --temporal-profile flags" in watch(REMOVE, status=1).err
    watch(REMOVE, limit)
    assert result() == ordinary(limit)


def test_files_with_only_counters_wait_for_their_program():
    Path("a.c").write_text("int main(void) { return 0; }")
    run("clang-22", "-g", "-fprofile-generate", "-mllvm", "-profile-correlate=debug-info", "a.c", "-o", "a")
    for name in ("in/1.profraw", "all/1", "all/2"):
        run("./a", env={"LLVM_PROFILE_FILE": name})
    assert "set aside" in watch(REMOVE, status=1).err
    watch(REMOVE, "--debug-info=a", command=["env", "LLVM_PROFILE_FILE=in/2.profraw", "./a"])
    assert result() == ordinary("--debug-info=a") and len(left()) == 2


def test_a_heap_profile_stays_and_is_merged_at_the_end():
    Path("heap.yaml").write_text(
        "---\nHeapProfileRecords:\n  - GUID: 0x1\n    AllocSites: []\n    CallSites:\n      - Frames:\n"
        "          - { Function: 0x1, LineOffset: 1, Column: 2, IsInlineFrame: false }\n...\n"
    )
    Path("counts").write_bytes(raw(1))
    put("both.profdata", profkit("merge", "heap.yaml", "counts", "-o", "-").stdout)
    put("b.profraw", raw(2))
    watch(REMOVE)
    assert result() == ordinary() and left() == ["both.profdata", f"{STATE.name}/sum"]


def one_function():
    return raw_profile([Function("main", 7, [300, 0], sizes=[[(8, 5)]])], flags=IR)


def stored(body, version=1):
    return b"PKWATCH\n" + struct.pack("<IIQ", version, zlib.crc32(body), len(body)) + body


# By docs/formats.md. Every later release must read it.
VERSION_1 = b"".join(
    [
        b"\x01\x01\x88\x02\x64\x90\x4e\x01\x140000000000-a.profraw",
        struct.pack("<Q", IR) + b"pk\x01\x0c\0\0\0\0",
        b"\0\0\0\0\0\x01",
        b"\x04main" + struct.pack("<Q", 7) + b"\x02\xac\x02\x00",
        b"\x01\0\0" + struct.pack("<IIIIQQQ", 40, 1, 1, 1, 1, 8, 5),
    ]
)


def test_the_stored_form_is_as_documented():
    put("a.profraw", one_function())
    watch(REMOVE)
    assert SUM.read_bytes().startswith(stored(VERSION_1))
    SUM.write_bytes(stored(VERSION_1))
    watch()
    assert result() == ordinary()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (stored(VERSION_1, version=2), "it has version 2, not 1"),
        (stored(VERSION_1)[:-1], "the checksum is wrong"),
        (stored(VERSION_1).replace(b"main", b"mane"), "the checksum is wrong"),
        (b"", "damaged"),
    ],
    ids=["newer", "cut", "changed", "empty"],
)
def test_a_sum_that_cannot_be_trusted_stops_everything(content, message):
    put("b.profraw", raw(1))
    STATE.mkdir()
    SUM.write_bytes(content)
    assert message in watch(REMOVE, command=["touch", "ran"], status=1).err
    assert left() == ["b.profraw", f"{STATE.name}/sum"] and SUM.read_bytes() == content and not Path("ran").exists()


def test_damage_with_a_right_checksum_is_no_crash():
    STATE.mkdir(parents=True)
    for at in range(len(VERSION_1)):
        SUM.write_bytes(stored(VERSION_1[:at] + b"\xff" + VERSION_1[at + 1 :]))
        assert watch(status=None).returncode in (0, 1)
    for size in range(0, len(VERSION_1), 5):
        SUM.write_bytes(stored(VERSION_1[:size]))
        assert str(SUM) in watch(status=1).err
