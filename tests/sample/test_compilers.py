"""Real compilers use what profkit writes."""

import re
from pathlib import Path

import pytest
from sample.profiles import OFFSETS_SECTION, as_text, convert, random_profile, save, section
from support import CLANG_RELEASES, profdata, run

PROGRAM = Path(__file__).parent / "program.c"
LINES = """\
work:900000:17
 1: 17
 2: 20000
 3: apply:700000
  1: 20000
  2: 30
  3: 20000 negate:20000
  3: twice:400000
   1: 20000
   2: 19000 sink:19000
   3: 1000 sink:1000
negate:90000:4321
 1: 4321
 2: 4000 sink:4000
 3: 321
"""
CONTEXTS = """\
[work]:90000:17
 1: 17
 2: 20017
 3: 20000
 4: 20000 apply:20000
 !CFGChecksum: {work}
[work:4 @ apply]:70000:20000
 1: 20000
 2: 30
 3: 20000
 !CFGChecksum: {apply}
[work:6 @ apply:5 @ negate]:9000:4321
 1: 4321
 2: 4000
 3: 321
 !CFGChecksum: {negate}
"""


def clang_ir(release, profile, *flags):
    use = [f"-fprofile-sample-use={profile}"] if profile else []
    return run(f"clang-{release}", "-O2", "-gline-tables-only", "-S", "-emit-llvm", *use, *flags, PROGRAM, "-o-").out


def entry_counts(ir):
    return {int(count) for count in re.findall(r'"function_entry_count", i64 (\d+)', ir)}


def both_irs(release, text, flags, *clang_flags):
    convert(save("in.txt", text), "ours", f"--llvm-version={release}", *flags)
    convert("in.txt", "theirs", *flags, tool=profdata, release=release)
    return clang_ir(release, "ours", *clang_flags), clang_ir(release, "theirs", *clang_flags)


FORMATS = [["--text"], ["--extbinary"], ["--extbinary", "--use-md5"], ["--extbinary", "--compress-all-sections"]]


@pytest.mark.parametrize("release", CLANG_RELEASES)
@pytest.mark.parametrize("flags", [*FORMATS, ["--binary"]], ids=" ".join)
def test_clang_makes_the_same_ir_from_lines(release, flags):
    # clang loads only the functions of its module, through the offset table; the others put them far apart.
    ours, theirs = both_irs(release, LINES + as_text(random_profile(1, n_functions=300, max_bits=19)), flags)
    assert ours == theirs
    assert entry_counts(ours) - {0} and "branch_weights" in ours


@pytest.mark.parametrize("release", CLANG_RELEASES)
@pytest.mark.parametrize("flags", FORMATS, ids=" ".join)
def test_clang_makes_the_same_ir_from_contexts(release, flags):
    probes = "-fpseudo-probe-for-profiling"
    descriptions = re.findall(r'!\{i64 -?\d+, i64 (\d+), !"(\w+)"', clang_ir(release, None, probes))
    text = CONTEXTS.format(**{name: checksum for checksum, name in descriptions})
    others = as_text(random_profile(1, n_functions=300, contexts=True, probes=True, max_bits=16), contexts=True)
    ours, theirs = both_irs(release, text + others, flags, probes)
    assert ours == theirs
    assert len(entry_counts(ours) - {0}) >= 2


def test_clang_does_go_by_the_offset_table():
    data = bytearray(convert(save("in.txt", LINES), "good"))
    data[section(data, OFFSETS_SECTION)[0] + 4] = 0  # the second function's offset
    assert entry_counts(clang_ir(22, save("bad", data))) != entry_counts(clang_ir(22, "good"))


def test_md5_names_stay_usable_without_the_flag():
    """llvm-profdata writes them as names, which match nothing."""
    convert(save("in.txt", LINES), "hashed", "--use-md5")
    convert("hashed", "ours")
    convert("hashed", "theirs", tool=profdata)
    assert clang_ir(22, "ours") == clang_ir(22, "hashed")
    assert entry_counts(clang_ir(22, "ours")) and not entry_counts(clang_ir(22, "theirs"))


def test_unique_names_stay_usable_as_md5s():
    """Without a flag in the file, which llvm-profdata leaves out, clang drops the suffix before hashing."""
    flags = ["-funique-internal-linkage-names", "-fno-inline"]
    name = re.search(r"@(\w*twice\w*\.__uniq\.\d+)", clang_ir(22, None, *flags))[1]
    convert(save("in.txt", f"{name}:900:76\n 1: 76\n"), "hashed", "--use-md5")
    convert("hashed", "ours")
    convert("in.txt", "theirs", "--use-md5", tool=profdata)
    assert entry_counts(clang_ir(22, "ours", *flags)) and not entry_counts(clang_ir(22, "theirs", *flags))


def test_clang_reads_contexts_in_the_split_layout():
    save("in.txt", "[work]:900:17\n 1: 17\n[work:3 @ apply]:500:50\n 1: 50\n")
    convert("in.txt", "split", "--split-layout")
    assert clang_ir(22, "split") == clang_ir(22, "in.txt") != clang_ir(22, None)


@pytest.mark.parametrize("namesake", ["", "negate._omp_fn.0:7:7\n 1: 7\n"])
def test_gcc_applies_the_counts(namesake):
    convert(save("in.txt", LINES + namesake), "app.afdo", "--gcc")
    result = run("gcc-12", "-O2", "-g", "-fauto-profile=app.afdo", "-fdump-ipa-afdo=dump", "-c", PROGRAM)
    assert result.err == ""
    negate = re.search(r"(?ms)^int negate \(.*?^}", Path("dump").read_text())[0]
    assert re.findall(r"\[count: (\d+)\]", negate) == ["4321", "4000", "321", "4321"]
