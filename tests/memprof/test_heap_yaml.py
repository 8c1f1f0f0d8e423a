"""YAML and indexed heap profiles, from seeded random data, beside llvm-profdata."""

import json
import random
import re
import struct
import zlib
from pathlib import Path

import pytest
from memprof.heap_support import allocations, calls, functions, memprof_version, merged_bytes, shown
from support import profdata, profkit

STATISTICS = ["AllocCount", "TotalSize", "MinSize", "TotalLifetime", "TotalLifetimeAccessDensity", "DataTypeId"]
ODD_NAMES = ["a b", "it's", "true", "12", "0x1f", "1e3", "-x", "é", "a\nb", "a,b", "a#b", "x.llvm.7", "y.__uniq.1.z"]
SMALL = """---
HeapProfileRecords:
  - GUID: main
    AllocSites:
      - Callstack:
          - { Function: main, LineOffset: 1, Column: 2, IsInlineFrame: false }
        MemInfoBlock:
          AllocCount: 3
    CallSites:
      - Frames:
          - { Function: main, LineOffset: 4, Column: 5, IsInlineFrame: false }
        CalleeGuids: [ 0x10 ]
DataAccessProfiles:
  SampledRecords:
    - Symbol: table
      AccessCount: 7
      Locations:
        - FileName: table.c
          Line: 8
  KnownColdSymbols: [ usage ]
  KnownColdStrHashes: [ 9 ]
...
"""


def random_profile(seed):
    """JSON is YAML too."""
    rng = random.Random(seed)
    guids = [f"0x{rng.getrandbits(rng.choice([8, 64])):x}" for _ in range(rng.choice([2, 9, 120]))]
    guids = [*dict.fromkeys(guids), "named.llvm.12", "named_too.part.1", "kept.__uniq.3"]
    frames = [
        {"Function": guid, "LineOffset": rng.getrandbits(rng.choice([4, 32])), "Column": rng.getrandbits(bits)}
        | {"IsInlineFrame": rng.random() < 0.3}
        for guid in guids
        for bits in (4, 32)
    ]
    stacks = [[]]

    def stack():
        callers = rng.choice(stacks)
        stacks.append(rng.choices(frames, k=rng.choice([1] * 60 + [3] * 30 + [300])) + callers[rng.randrange(3) :])
        return stacks[-1][-400:]

    def statistics():
        return {name: rng.choice([0, 1, 4, 9_000_000]) for name in STATISTICS if rng.random() < 0.9}

    def data_record(name):
        locations = [{"FileName": rng.choice(["", "/a/b.c", "c.c"]), "Line": line} for line in range(rng.randrange(3))]
        return {"Symbol" if isinstance(name, str) else "Hash": name, "AccessCount": rng.randrange(4)} | {
            "Locations": locations
        }

    profile = {
        "HeapProfileRecords": [
            {
                "GUID": guid,
                "AllocSites": [{"Callstack": stack(), "MemInfoBlock": statistics()} for _ in range(rng.randrange(3))],
                "CallSites": [
                    {"Frames": stack()[:3], "CalleeGuids": rng.sample(guids, rng.randrange(min(len(guids), 9)))}
                    for _ in range(rng.randrange(3))
                ],
            }
            for guid in guids
        ],
        "DataAccessProfiles": {
            "SampledRecords": [data_record(name) for name in rng.sample([*ODD_NAMES, 5, 6], rng.randrange(12))],
            "KnownColdSymbols": rng.sample(ODD_NAMES, rng.randrange(8)),
            "KnownColdStrHashes": [rng.getrandbits(64) for _ in range(rng.randrange(9))],
        },
    }
    Path(f"{seed}.yaml").write_text("---\n" + json.dumps(profile, ensure_ascii=False))
    return f"{seed}.yaml"


def with_names_inflated(indexed):
    """Version 4 compresses the names of data accesses. Their size moves the offsets in bytes 48 to 72."""
    (heap,) = struct.unpack_from("<Q", indexed, 40)
    version, _, _, _, accesses = struct.unpack_from("<5Q", indexed, heap)
    if version < 4 or not accesses:
        return indexed
    (size,) = struct.unpack_from("<Q", indexed, accesses + 16)
    start = accesses + 24
    stream = re.sub(rb"\A([\x80-\xff]*[\0-\x7f]){2}", b"", indexed[start : start + size])  # two sizes
    names = zlib.decompress(stream) if size else b""
    return indexed[:48], indexed[72 : accesses + 16], names, indexed[start + size + -size % 8 :]


@pytest.mark.parametrize("seed", range(18))
def test_random_profiles_give_llvms_bytes_and_text(seed):
    flags = [f"--memprof-version={2 + seed % 3}"]
    flags += ["--memprof-full-schema"] * (seed % 2)
    flags += ["--memprof-random-hotness", f"--memprof-random-hotness-seed={seed**7}"] * (seed % 5 == 1)
    thresholds = [
        "--memprof-use-hot-hints",
        "--memprof-min-ave-lifetime-access-density-hot-threshold=5",
        "--memprof-ave-lifetime-cold-threshold=0",
        "--memprof-lifetime-access-density-cold-threshold=0.02",
    ] * (seed % 4 == 0)
    ours, theirs = merged_bytes(random_profile(seed), *flags, *thresholds)
    assert with_names_inflated(ours) == with_names_inflated(theirs)
    assert shown("ours", *thresholds) == profdata("show", "--memory", "ours", *thresholds).out


@pytest.mark.parametrize("version", range(5))
def test_every_version_survives_merging_and_yaml(version):
    flags = [f"--memprof-version={version}", "--memprof-full-schema"]
    profkit("merge", random_profile(3), *flags, "-o", "first")
    assert memprof_version("first") == version
    expected = shown("first")
    Path("shown.yaml").write_text(expected)
    for source in ("first", "shown.yaml"):
        profkit("merge", source, *flags, "-o", "second")
        assert functions(shown("second")) == functions(expected)
        assert shown("second").partition("DataAccessProfiles:")[2] == expected.partition("DataAccessProfiles:")[2]


def test_indexed_inputs_keep_what_llvm_drops():
    Path("counts.proftext").write_text(":ir\nmain\n1\n1\n5\n")
    profdata("merge", random_profile(1), "counts.proftext", "-o", "one")
    profdata("merge", random_profile(2), "--memprof-version=2", "-o", "two")
    merged_bytes("one", "two", "one")
    assert not allocations(shown("theirs"))
    merged = profdata("show", "--memory", "ours").out
    assert allocations(merged) == sorted(2 * allocations(shown("one")) + allocations(shown("two")))
    assert calls(merged) == calls(shown("one")) | calls(shown("two"))
    assert "Block counts: [10]" in profdata("show", "--all-functions", "--counts", "ours").out


def test_callees_and_data_accesses_are_united():
    Path("a.yaml").write_text(SMALL)
    Path("b.yaml").write_text(SMALL.replace("0x10", "0x20, 0x10").replace("Line: 8", "Line: 80"))
    profkit("merge", "a.yaml", "b.yaml", "a.yaml", "-o", "out")
    assert memprof_version("out") == 4
    merged = re.sub(" +", " ", profdata("show", "--memory", "out").out)
    assert merged.count("Callstack:") == 3 and merged.count("Frames:") == 1
    assert "[ 0x10, 0x20 ]" in merged and "AccessCount: 21" in merged and "StrHashes: [ 9 ]" in merged
    assert re.findall(r" Line: (\d+)", merged) == ["8", "80"] and merged.count("usage") == 1


def test_a_release_gets_only_versions_that_it_reads():
    Path("a.yaml").write_text(SMALL)
    for release, version in ((19, 4), (20, 4), (22, 1), (18, 2)):
        flags = [f"--llvm-version={release}", f"--memprof-version={version}"]
        assert "reads MemProf versions" in profkit("merge", "a.yaml", *flags, "-o", "out", status=1).err
    assert not Path("out").exists()


@pytest.mark.parametrize("flag", ["--scale=2", "--function=main", "--weighted-input=3,heap"])
def test_a_step_that_passes_over_the_heap_profile_says_so(flag):
    Path("heap").write_text(SMALL)
    assert profkit("merge", "heap", "-o", "out").err == ""
    assert "apply only to counters" in profkit("merge", "heap", flag, "-o", "out").err


def test_pipes_and_text():
    profkit("merge", "-", "-o", "out", stdin=SMALL.encode())
    assert profkit("show", "-", stdin=SMALL.encode()).out == shown("out")
    assert profkit("merge", "-", stdin=SMALL.encode()).stdout == Path("out").read_bytes()
    assert "show --memory" in profkit("merge", "--text", "out").err
    profkit("merge", "-", "-o", "counts", stdin=b"main\n1\n1\n5\n")
    assert "no heap profile" in profkit("show", "--memory", "counts", status=1).err


@pytest.mark.parametrize(
    "saved",
    [
        SMALL.replace("\n", "\r\n"),
        "\ufeff" + SMALL,
        SMALL.replace("\n", "  \n\n"),
        "# a comment\n" + SMALL.removesuffix("\n...\n"),
        SMALL.removeprefix("---\n"),
        SMALL.replace("  - GUID: main\n   ", "  -").replace(
            "DataAccessProfiles:", "    GUID: main\nDataAccessProfiles:"
        ),
    ],
)
def test_as_people_save_it(saved):
    Path("clean.yaml").write_text(SMALL)
    Path("saved.yaml").write_bytes(saved.encode())
    assert shown("saved.yaml") == shown("clean.yaml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("AllocCount", "AllocCont", "line 8: a MemInfoBlock has no key 'AllocCont'"),
        ("AllocCount: 3", "AllocCount: 4294967296", "line 8: '4294967296' is not a number from 0 to 4,294,967,295"),
        ("AllocCount: 3", "AllocCount: -1", "line 8: '-1' is not a number"),
        ("GUID: main", "GUID: 123", "line 3: '123' is neither"),
        ("Column: 2, ", "", "line 6: a frame lacks the key Column"),
        ("Column: 2, ", "Column: 2, Column: 3, ", "line 6: a frame has the key Column twice"),
        ("false", "maybe", "line 6: 'maybe' is not true or false"),
        ("[ 0x10 ]", "[ 0x10 }", "line 12: not valid YAML"),
        ("[ 0x10 ]", "[" * 100_000, "line 12: expected a single word"),
        ("[ usage ]", "usage", "line 20: expected a list"),
        ("[ usage ]", "[ &a usage, *a ]", "line 20: a profile cannot use YAML's aliases"),
        ("table.c", "\udcff", "line 18: not valid YAML"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_mistakes_are_placed(old, new, message):
    Path("bad.yaml").write_bytes(SMALL.replace(old, new, 1).encode(errors="surrogateescape"))
    assert f"bad.yaml: {message}" in profkit("merge", "bad.yaml", "-o", "out", status=1).err
    assert not Path("out").exists()


def test_lines_that_only_look_like_printed_frames():
    frame = "          - { Function: 0x10, LineOffset: 1, Column: 2, IsInlineFrame: false }\n"
    printed = SMALL.replace("        MemInfoBlock:", frame * 2 + "        MemInfoBlock:")
    Path("good.yaml").write_text(printed.replace("Symbol: table\n", "Symbol: |\n" + frame))
    assert shown("good.yaml").count("Function: 0x10,") == 3
    Path("bad.yaml").write_text(printed.replace("AllocCount", "AllocCont"))
    assert "line 10: " in profkit("show", "bad.yaml", status=1).err
    Path("bad.yaml").write_text(printed.replace(frame, "          - frames\n", 1))
    assert "line 7: expected a frame" in profkit("show", "bad.yaml", status=1).err


PRINTED_FRAME = "          - { Function: 0x10, LineOffset: 1, Column: 2, IsInlineFrame: false }\n"
PRINTED = (
    "---\nHeapProfileRecords:\n  - GUID: 0x10\n    AllocSites:\n"
    f"      - Callstack:\n{PRINTED_FRAME}        MemInfoBlock:\n          AllocCount: 3\n"
    f"    CallSites:\n      - Frames:\n{PRINTED_FRAME}"
)


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("", "", 0),
        ("Count: 3\n", "Count: 3\n\n          TotalSize: 7\n", 0),
        ("Count: 3\n", "Count: 3\n# more\n          TotalSize: 7\n", 0),
        ("Count: 3\n", "Count: 3\n          MaxSize: 9\n          TotalSize: 7\n", 0),
        ("Count: 3\n", "Count: 0x10 # more\n", 0),
        ("Count: 3\n", "Count: 3\n          AllocCount: 4\n", 1),
        ("Count: 3\n", "Count: 3\n            4\n", 1),
        ("Count: 3\n", "Count: 4294967296\n", 1),
        ("Count: 3\n", "Count:3\n", 1),
        ("Frames:\n" + PRINTED_FRAME, "Frames:\n" + PRINTED_FRAME + "        CalleeGuids: [ 0x20 ]\n", 0),
        ("    CallSites:\n", "", 1),
        ("AllocSites", "CallSites", 1),
        ("    CallSites:\n", "      - abridged\n    CallSites:\n", 1),
    ],
)
def test_items_as_they_are_printed_mean_what_yaml_says(old, new, status):
    """Those are read without libyaml, unless a comment ends their first line."""
    printed = PRINTED.replace(old, new)
    results = []
    for text in (printed, printed.replace("Callstack:", "Callstack: #").replace("Frames:", "Frames: #")):
        Path("in.yaml").write_text(text)
        result = profkit("show", "in.yaml", status=status)
        results.append((result.out, result.err))
    assert results[0] == results[1]


def test_the_depth_of_a_stack_is_limited():
    frame = "          - { Function: main, LineOffset: 1, Column: 2, IsInlineFrame: false }\n"
    Path("deep.yaml").write_text(SMALL.replace(frame, frame * 16384))
    profkit("merge", "deep.yaml", "-o", "out")
    assert shown("out").count("LineOffset: 1,") == 16384
    Path("deep.yaml").write_text(SMALL.replace(frame, frame * 16385))
    assert "more than 16384 frames" in profkit("merge", "deep.yaml", "-o", "out", status=1).err


@pytest.mark.parametrize("version", [0, 2, 4])
def test_damaged_sections_never_crash_and_add_no_counters(version):
    Path("small.yaml").write_text(SMALL)
    Path("counts.proftext").write_text("main\n1\n1\n1\n")
    profkit("merge", "small.yaml", "counts.proftext", f"--memprof-version={version}", "-o", "good")
    data = Path("good").read_bytes()
    names = []
    for offset in range(int.from_bytes(data[40:48], "little"), len(data)):
        flips = [data[:offset] + bytes([data[offset] ^ bit]) + data[offset + 1 :] for bit in (1, 0x80)]
        for damaged in (data[:offset], *flips):
            names.append(f"{len(names)}")
            Path(names[-1]).write_bytes(damaged)
    result = profkit("merge", "--failure-mode=all", *names, "-o", "out")
    n_refused = len(re.findall(r"(?m)^warning: \d+: ", result.err))
    assert n_refused > len(names) / 2
    assert f"Function count: {len(names) - n_refused}\n" in profkit("show", "--all-functions", "out").out


def test_naming_a_release_never_drops_callees_or_data_accesses():
    Path("in").write_text(SMALL)
    profkit("merge", "--llvm-version=22", "in", "-o", "out")
    assert "CalleeGuids" in shown("out") and "table" in profdata("show", "--memory", "out").out
    assert "would be lost" in profkit("merge", "--llvm-version=20", "in", "-o", "out", status=1).err
    profkit("merge", "--llvm-version=20", "--memprof-version=3", "in", "-o", "out")
    assert "CalleeGuids" not in shown("out")
