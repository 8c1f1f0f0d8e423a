"""Random profiles and command lines give what llvm-profdata-22 gives.

Each test takes a few seeds; PROFKIT_SEEDS=FIRST:END runs others. The deliberate differences of docs/compatibility.md
are kept out of the inputs, each with a comment.
"""

import os
import random
from pathlib import Path

import pytest
from random_profiles import InstrProgram, SampleProgram, temporal_profile
from support import profdata, profkit

SEEDS = range(*map(int, os.environ.get("PROFKIT_SEEDS", "0:12").split(":")))
AS_LLVM_22 = {"PROFKIT_LLVM_VERSION": 22}


@pytest.fixture(params=SEEDS)
def rng(request):
    return random.Random(f"{request.function.__name__} {request.param}")


def flags(rng, *choices, chance=0.3):
    """Each choice is a flag, or a list of flags that exclude each other."""
    chosen = [rng.choice(choice) if isinstance(choice, list) else choice for choice in choices if rng.random() < chance]
    return [rng.choice(["-", "--"]) + flag for flag in chosen]


def save(rng, name, text, *encodings):
    """Writes a text profile, and may convert it with the flags of one of the encodings."""
    Path(name).write_text(text)
    if encoding := rng.choice([None, *encodings]):
        profdata("merge", *encoding, name, "-o", f"{name}.bin")
        return f"{name}.bin"
    return name


def save_instr(rng, name, text):
    return save(rng, name, text, ["--binary", "--keep-vtable-symbols"])


def sample_encodings(program):
    binary = [] if program.has_contexts or program.has_probes else [["--sample", "--binary"]]
    return [*binary, ["--sample", "--extbinary"], ["--sample", "--compress-all-sections"]]


def both(*arguments, ours=(), theirs=()):
    expected = profdata(*arguments, *theirs, status=None)
    if expected.returncode < 0:
        profkit(*arguments, *ours, env=AS_LLVM_22)
        pytest.skip("llvm-profdata crashes on this, so there is nothing to compare with")
    result = profkit(*arguments, *ours, status=expected.returncode, env=AS_LLVM_22)
    assert bool(result.err) == bool(expected.err), f"{arguments}\nours: {result.err}\ntheirs: {expected.err}"
    return result, expected


def same_report(*arguments, normalize=list):
    result, expected = both(*arguments)
    assert normalize(result.out.splitlines()) == normalize(expected.out.splitlines()), arguments


def same_merge(*arguments, views=()):
    """Where LLVM's bytes follow the order of a hash table, they may differ, and its own `views` of both must not."""
    result, _ = both("merge", *arguments, "-j", "1", ours=["-o", "ours"], theirs=["-o", "theirs"])
    if result.returncode or Path("ours").read_bytes() == Path("theirs").read_bytes():
        return
    if not views:
        assert Path("ours").read_text(errors="replace") == Path("theirs").read_text(errors="replace"), arguments
        pytest.fail(f"the bytes differ: {arguments}")
    for view in views:
        assert profdata(*view, "ours").out == profdata(*view, "theirs").out, (arguments, view)


def weighted(rng, paths):
    return [f"--weighted-input={rng.choice([1, 2, 1000])},{path}" if rng.random() < 0.3 else path for path in paths]


def test_merge_of_instrumentation_profiles(rng):
    program = InstrProgram(rng)
    edited = rng.choice([0, 0.2])
    inputs = [save_instr(rng, f"{i}.txt", program.profile(edited)) for i in range(rng.randint(1, 4))]
    Path("renames").write_text("fn1 fn100\nmain entry\n")
    chosen = flags(
        rng,
        "sparse",
        ["text", "text", "binary", "write-prev-version"],
        "keep-vtable-symbols",
        ["function=^fn", "function=1|main"],
        "no-function=fn[0-4]$",
        "remapping-file=renames",
        f"temporal-profile-max-trace-length={rng.randint(1, 6)}",
        f"temporal-profile-trace-reservoir-size={rng.randint(1, 8)}",
    )
    if not program.has_values:  # LLVM weighs only some values
        inputs = weighted(rng, inputs)
    views = [["merge", "--text", "--keep-vtable-symbols"], ["show", "--detailed-summary", "--profile-version"]]
    given = {flag.lstrip("-") for flag in chosen}
    has_hash_order = (edited or "keep-vtable-symbols" in given) and "text" not in given
    same_merge(*chosen, *inputs, views=views if has_hash_order else ())


def test_merge_of_sample_profiles(rng):
    program = SampleProgram(rng)
    inputs = [save(rng, f"{i}.txt", program.profile(), *sample_encodings(program)) for i in range(rng.randint(1, 4))]
    encoding = rng.choice([["--text"], ["--text"], [], ["--compress-all-sections"], ["--use-md5"], ["--binary"]])
    chosen = flags(
        rng,
        ["function=^fn", "function=1|main"],
        "no-function=fn[0-4]$",
        ["convert-sample-profile-layout=flat", "convert-sample-profile-layout=nest"],
        "sample-merge-cold-context",
        "sample-trim-cold-context",
        "sample-frame-depth-for-cold-context=2",
        ["profile-summary-cold-count=500", "profile-summary-cutoff-cold=990000"],
        "generate-merged-base-profiles",
        "gen-partial-profile",
        chance=0.2,
    )
    views = [["merge", "--sample", "--text"], ["show", "--sample", "--function=-", "--detailed-summary"]]
    same_merge("--sample", *encoding, *chosen, *weighted(rng, inputs), views=() if encoding == ["--text"] else views)


def test_supplement(rng):
    program = InstrProgram(rng, max_count=10**9)  # with larger counts, LLVM overflows in scaling
    samples = SampleProgram(rng, plain=rng.random() < 0.7)
    program.has_traces = False  # LLVM drops them
    chosen = flags(
        rng,
        "text",
        f"suppl-min-size-threshold={rng.randrange(4)}",
        f"zero-counter-threshold={rng.choice([0, 0.3, 0.5, 1])}",
        f"instr-prof-cold-threshold={rng.choice([0, 5, 1000])}",
        chance=0.6,
    )
    sample_file = save(rng, "samples", samples.profile(), *sample_encodings(samples))
    same_merge(f"--supplement-instr-with-sample={sample_file}", *chosen, save_instr(rng, "in", program.profile()))


def test_show_of_instrumentation_profiles(rng):
    path = save_instr(rng, "in", InstrProgram(rng).profile())
    chosen = flags(
        rng,
        ["all-functions", "all-functions", "function=fn1"],
        ["all-functions", "counts"],
        "counts",
        "ic-targets",
        "memop-sizes",
        "show-vtables",
        ["text", "covered", "list-below-cutoff", "showcs"],
        f"value-cutoff={rng.choice([1, 5, 1000])}",
        f"topn={rng.randint(1, 30)}",
        "hot-func-list",
        "detailed-summary",
        "detailed-summary-cutoffs=500000,990000,999999",
        "profile-version",
        "temporal-profile-traces",
    )
    same_report("show", *chosen, path)


def test_show_of_sample_profiles(rng):
    program = SampleProgram(rng)
    path = save(rng, "in", program.profile(), *sample_encodings(program))
    chosen = flags(
        rng,
        ["all-functions", f"function={rng.choice(program.names)}", "show-format=json"],
        "detailed-summary",
        "hot-func-list",
        f"topn={rng.randint(20, 30)}",  # a shorter list would be cut among equals in the order of a hash table
    )
    same_report("show", "--sample", *chosen, path, normalize=sorted)


def test_overlap_of_instrumentation_profiles(rng):
    program = InstrProgram(rng)
    base, test = (save_instr(rng, name, program.profile(edited=0.1)) for name in ("base", "test"))
    chosen = flags(rng, f"value-cutoff={rng.choice([0, 5, 1000])}", "function=fn1", chance=0.5)
    # LLVM loses this line unless it writes to a terminal.
    same_report("overlap", *chosen, base, test, normalize=lambda lines: [x for x in lines if "Sum of edge" not in x])


def test_overlap_of_sample_profiles(rng):
    program = SampleProgram(rng)
    encodings = [["--sample", "--use-md5"]] if rng.random() < 0.15 else [None, *sample_encodings(program)]
    base, test = (save(rng, name, program.profile(), *encodings) for name in ("base", "test"))
    if len(encodings) == 1 and base.endswith(".bin") != test.endswith(".bin"):
        base = test  # LLVM cannot match names with their hashes
    chosen = flags(
        rng,
        f"value-cutoff={rng.choice([0, 5, 1000])}",
        "function=fn1",
        f"similarity-cutoff={rng.choice([100000, 800000, 1000000])}",
        ["profile-summary-cutoff-hot=999900", "profile-summary-hot-count=100"],
        "profile-summary-contextless=false",
    )

    def normalize(lines):
        # LLVM divides by zero if nothing is hot, and lists functions of equal weight in the order of a hash table.
        return [line.replace("-nan%", "0.000%") for line in lines[:21]] + sorted(lines[21:])

    same_report("overlap", "--sample", *chosen, base, test, normalize=normalize)


def test_order(rng):
    n_traces = rng.choice([1, 3, 20])
    path = save_instr(rng, "in", temporal_profile(rng, rng.choice([3, 40, 300, 1500]), n_traces))
    same_report("order", *flags(rng, f"num-test-traces={rng.randint(0, n_traces)}", chance=0.6), path)
