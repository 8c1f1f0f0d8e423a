"""Real profiles of every compiler version, and the choice of the version to write."""

import os
from pathlib import Path

import pytest
from support import FIXTURES, PROFKIT, SHARED, needs_shared, profdata, profkit, run

OWN = FIXTURES / "instr"


def samples(root, suffix):
    files = sorted([*root.glob(f"clang-*/*{suffix}"), *root.glob(f"rustc-*/*{suffix}")])
    return [file for file in files if file.with_suffix(".profraw").exists()]


def label(path):
    return f"{path.parent.name}/{path.stem}"


def version_of(path):
    return Path(path).read_bytes()[8]


def content(text):
    """Old releases write records in no order, and have no header line for one-byte counters."""
    lines = [line for line in text.splitlines() if not line.startswith("#") and line != ":single_byte_coverage"]
    header = [line for line in lines if line.startswith(":")]
    body = "\n".join(line for line in lines if not line.startswith(":"))
    return header, sorted(record.strip() for record in body.split("\n\n") if record.strip())


def check_text(raw):
    text = profkit("merge", "--text", "--keep-vtable-symbols", raw).out
    assert content(text) == content(raw.with_suffix(".proftext").read_text()), raw


@pytest.mark.parametrize("raw", samples(OWN, ".profraw"), ids=label)
def test_a_raw_file_gives_its_own_tools_text(raw):
    check_text(raw)


@needs_shared
def test_so_does_every_shared_raw_file():
    files = samples(SHARED / "versions", ".profraw")
    assert len(files) > 100
    for raw in files:
        check_text(raw)


@pytest.mark.parametrize("indexed", samples(OWN, ".profdata"), ids=label)
def test_each_release_gets_the_indexed_file_of_its_own_tool(indexed):
    release = int(indexed.parent.name.removeprefix("clang-"))
    vtables = ["--keep-vtable-symbols"] * (indexed.stem == "vtable")
    profkit("merge", f"--llvm-version={release}", *vtables, indexed.with_suffix(".profraw"), "-o", "out")
    ours, theirs = Path("out").read_bytes(), indexed.read_bytes()
    if release > 16 and not vtables:
        assert ours == theirs
    else:  # the order of names came from a hash table
        assert ours[:40] == theirs[:40]
    as_text = ["merge", "--text", *vtables]
    assert profkit(*as_text, "out").out == profkit(*as_text, indexed).out != ""


@pytest.mark.parametrize("release", [13, 14, 15, 16, 19, 22])
def test_old_tools_read_what_is_written_for_them(release):
    profkit("merge", f"--llvm-version={release}", OWN / "clang-22/ir.profraw", "-o", "out")
    assert content(profdata("merge", "--text", "out", release=release).out) == content(
        (OWN / "clang-22/ir.proftext").read_text()
    )


@pytest.mark.parametrize(
    ("inputs", "version", "warning"),
    [
        ("clang-9/fe", 5, None),
        ("clang-11/fe", 5, "clang 10, 11 or 12"),
        ("clang-11/ir", 5, None),
        ("clang-15/fe", 7, None),
        ("clang-17/temporal", 10, None),
        ("clang-18/mcdc", 11, None),
        ("clang-19/fe", 9, None),
        ("clang-19/mcdc", 12, None),
        ("clang-22/ir", 9, None),
        ("clang-22/vtable", 12, None),
        ("clang-22/fe", 13, "too small to tell"),
        ("clang-23/fe", 13, None),
        ("clang-23/uniform-synthetic", 14, None),
        ("rustc-1.82/cov", 9, None),
        ("clang-13/ir clang-22/ir", 5, None),
        ("clang-16/fe clang-23/fe", 7, "different versions"),
    ],
)
def test_the_version_follows_the_inputs(inputs, version, warning):
    result = profkit("merge", *(OWN / f"{name}.profraw" for name in inputs.split() * 2), "-o", "out")
    assert version_of("out") == version
    doubts = [line for line in result.err.splitlines() if "--llvm-version" in line]
    assert [warning in line for line in doubts] == ([True] if warning else [])
    profkit("merge", "out", "-o", "again")
    assert version_of("again") == version


@pytest.mark.parametrize(("n_distinct", "is_sure"), [(1, False), (2, False), (3, True)])
def test_functions_that_share_a_hash_are_one_piece_of_evidence(n_distinct, is_sure):
    Path("in").write_text("".join(f"f{i}\n{0x0FFFFFFFFFFFFFF0 + i % n_distinct}\n1\n1\n\n" for i in range(6)))
    assert ("too small to tell" not in profkit("merge", "in", "-o", "out").err) == is_sure
    assert version_of("out") == 13


def large_function(name, number, count=1):
    """Its hash is a digest with the top four bits clear, as every one of clang 22's is."""
    return f"{name}\n{0x0FFFFFFFFFFFFFF0 + number}\n1\n{count}\n\n"


@pytest.mark.parametrize(
    ("header", "flags"), [("", ["--sparse"]), ("", ["--no-function=large"]), (":single_byte_coverage\n", [])]
)
def test_there_is_no_warning_where_the_choice_changes_nothing(header, flags):
    Path("in").write_text(header + large_function("large", 0, count=0) + "small\n24\n1\n1\n")
    assert "too small to tell" not in profkit("merge", "in", "-o", "out", *flags).err
    assert version_of("out") == 7


def test_the_evidence_of_several_small_programs_adds_up():
    for number in range(3):
        Path(f"in{number}").write_text(large_function(f"f{number}", number))
    assert "too small to tell" in profkit("merge", "in0", "in1", "-o", "out").err
    assert profkit("merge", "in0", "in1", "in2", "-o", "out").err == ""
    assert version_of("out") == 13


def test_the_flag_outranks_the_variable_which_outranks_the_link_name():
    os.symlink(PROFKIT, "llvm-profdata-15")
    merge = ["./llvm-profdata-15", "merge", OWN / "clang-22/ir.profraw", "-o", "out"]
    run(*merge)
    assert version_of("out") == 8
    run(*merge, env={"PROFKIT_LLVM_VERSION": "19.1.7"})
    assert version_of("out") == 12
    run(*merge, "--llvm-version=23", env={"PROFKIT_LLVM_VERSION": 19})
    assert version_of("out") == 14
    assert "PROFKIT_LLVM_VERSION: '8'" in run(*merge, env={"PROFKIT_LLVM_VERSION": 8}, status=1).err


@pytest.mark.parametrize(
    ("name", "release", "lost"),
    [
        ("clang-22/vtable", 18, "vtable"),
        ("clang-19/mcdc", 18, "MC/DC"),
        ("clang-18/mcdc", 17, "MC/DC"),
        ("clang-18/mcdc", 19, "misread"),
        ("clang-17/temporal", 16, "temporal traces"),
        ("clang-18/blockcov", 13, "one-byte"),
        ("clang-22/entryfirst", 11, "entry count"),
        ("clang-23/uniform-synthetic", 22, "uniformity"),
    ],
)
def test_a_release_that_cannot_hold_the_data_is_refused(name, release, lost):
    assert lost in profkit("merge", f"--llvm-version={release}", OWN / f"{name}.profraw", "-o", "out", status=1).err
    assert not Path("out").exists()


def test_the_bitmaps_of_18_and_19_are_never_combined():
    inputs = [OWN / "clang-18/mcdc.profraw", OWN / "clang-19/mcdc.profraw"]
    assert "MC/DC" in profkit("merge", "--failure-mode=warn", "--text", *inputs, status=1).err
