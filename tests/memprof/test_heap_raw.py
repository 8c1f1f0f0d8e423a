"""Raw heap profiles from real programs, beside llvm-profdata and through clang."""

import random
import re
import struct
from pathlib import Path

import pytest
from memprof.heap_support import (
    COMPILE_FLAGS,
    PLAIN_LAYOUT,
    SOURCE,
    allocations,
    build,
    calls,
    functions,
    memprof_version,
    merged_bytes,
    record,
    shown,
)
from support import profdata, profkit, run


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build(tmp_path_factory.mktemp("heap") / "app")


def mask_pointers(report):
    return re.sub(r"(AccessHistogram: +)[1-9]\d*", r"\1", report)


def annotated_ir(profile, release):
    """Anything that lives 0 seconds may be cold, so that the test need not wait."""
    old = release < 17
    flags = ["-mllvm", f"-memprof-{'min' if old else 'ave'}-lifetime-cold-threshold=0"]
    flags.append(f"-fprofile-use={profile}" if old else f"-fmemory-profile-use={profile}")
    return run(f"clang++-{release}", *COMPILE_FLAGS, "-g1", *flags, "-S", "-emit-llvm", SOURCE, "-o", "-").out


@pytest.mark.parametrize("flags", [[], ["--memprof-version=4", "--memprof-full-schema"]])
@pytest.mark.parametrize("depth", [3, 200])
def test_the_output_has_llvms_bytes(app, flags, depth):
    ours, theirs = merged_bytes(record(app, depth), f"--profiled-binary={app}", *flags)
    assert ours == theirs


def test_show_of_one_dump_and_of_several(app):
    raw = record(app, 5)
    Path("twice").write_bytes(raw.read_bytes() * 2)
    for path in (raw, "twice"):
        arguments = [path, f"--profiled-binary={app}"]
        assert shown(*arguments) == profdata("show", "--memory", *arguments).out


@pytest.mark.parametrize("release", [19, 22])
def test_histograms(release):
    """llvm-profdata crashes on those of several dumps."""

    def histograms(report):
        return [[int(count) for count in line.split()] for line in re.findall(r"HistogramValues:(.*)", report)]

    flags = ["-mllvm", "-memprof-histogram", "-mllvm", "-memprof-use-callbacks"]
    program = build("app", *PLAIN_LAYOUT, *flags, release=release)
    raw, binary = record(program, 40), f"--profiled-binary={program}"
    expected = profdata("show", "--memory", raw, binary).out
    assert mask_pointers(shown(raw, binary)) == mask_pointers(expected)
    assert max(map(max, histograms(expected))) > 4096  # from where version 5 stores an exponent
    Path("twice").write_bytes(raw.read_bytes() * 2)
    assert histograms(shown("twice", binary)) == [[2 * count for count in counts] for counts in histograms(expected)]


@pytest.mark.parametrize(
    ("release", "version"), [(22, None), (22, 2), (22, 3), (22, 4), (19, None), (19, 0), (19, 1), (19, 2), (19, 3)]
)
def test_clang_gives_the_same_ir(release, version):
    program = build("app", release=release)
    arguments = [record(program, 3), f"--profiled-binary={program}"]
    if version is not None:
        arguments.append(f"--memprof-version={version}")
    profkit("merge", *arguments, "-o", "ours")
    profdata("merge", *arguments, "-o", "theirs", release=release)
    assert memprof_version("ours") == (3 if version is None else version)
    ir = annotated_ir("ours", release)
    assert '!"cold"' in ir and re.search('!"(notcold|hot)"', ir) and "!callsite" in ir
    assert ir == annotated_ir("theirs", release)


@pytest.mark.parametrize("release", [15, 16, 19])
def test_old_releases_and_profkit_read_each_other(release):
    program = build("app", release=release)
    arguments = [record(program, 3), f"--profiled-binary={program}"]
    merged_bytes(*arguments, release=release)
    assert memprof_version("ours") == memprof_version("theirs") == 0
    assert len(allocations(shown("theirs"))) == 6
    assert functions(shown("ours")) == functions(shown("theirs"))
    profkit("merge", *arguments, "-o", "derived")
    profkit("merge", "theirs", "-o", "again")
    assert memprof_version("derived") == memprof_version("again") == (0 if release < 19 else 3)
    assert functions(shown("again")) == functions(shown("derived"))
    profdata("show", "derived", release=release)


def test_clang_16_gives_the_same_ir():
    """It reads heap profiles only beside IR counters."""
    program = build("app", release=16)
    run("clang++-16", *COMPILE_FLAGS, "-fprofile-generate", SOURCE, "-o", "counted")
    run("./counted", 3, env={"LLVM_PROFILE_FILE": "counts.profraw"})
    arguments = ["counts.profraw", record(program, 3), f"--profiled-binary={program}"]
    profkit("merge", *arguments, "-o", "ours")
    profdata("merge", *arguments, "-o", "theirs", release=16)
    assert '!"cold"' in annotated_ir("ours", 16)
    assert annotated_ir("ours", 16) == annotated_ir("theirs", 16)


def test_statistics_that_the_compiler_needs_are_not_made_up(app):
    old = build("old", release=15)
    arguments = ["merge", record(old, 3), f"--profiled-binary={old}", "-o", "out"]
    assert "TotalLifetimeAccessDensity" in profkit(*arguments, "--llvm-version=22", status=1).err
    assert "LLVM 15 or later" in profkit(*arguments, "--llvm-version=14", status=1).err
    profkit("merge", record(app, 3), f"--profiled-binary={app}", "-o", "brief")
    assert "MaxAccessCount" in profkit("merge", "brief", "--llvm-version=16", "-o", "out", status=1).err
    assert not Path("out").exists()


@pytest.mark.parametrize("flags", [["-pie"], ["-pie", "-fuse-ld=lld-22"], ["-no-pie", "-Wl,-z,separate-code"]])
def test_any_layout_gives_the_same_stacks(app, flags):
    def stacks(program):
        profkit("merge", record(program, 3), f"--profiled-binary={program}", "-o", "out")
        return sorted(re.findall(r"- (?:Callstack|Frames):\n(?: +- \{.*\n)+", shown("out")))

    assert stacks(build("other", *flags)) == stacks(app)


def test_every_run_is_kept_where_llvm_keeps_the_first(app):
    raws, binary = [record(app, 2), record(app, 3)], f"--profiled-binary={app}"
    alone = []
    for raw in raws:
        profdata("merge", raw, binary, "-o", "alone")
        alone.append(shown("alone"))
    merged_bytes(*raws, binary, "-j", 1)
    assert shown("theirs") == alone[0]
    both = profdata("show", "--memory", "ours").out
    assert allocations(both) == sorted(allocations(alone[0]) + allocations(alone[1]))
    assert calls(both) == calls(alone[0]) | calls(alone[1]) != calls(alone[0])
    assert both.count("- Frames:") == len(calls(both))
    profkit("merge", *raws, binary, "-j", 2, "--llvm-version=22", "-o", "threaded")
    assert Path("threaded").read_bytes() == Path("ours").read_bytes()


def test_the_wrong_binary_is_named_with_both_ids(app):
    raw = record(app, 3)
    build_id = re.search(r"Build ID: (\w+)", run("llvm-readelf-22", "--notes", app).out)[1]
    build("rebuilt", "-Wl,--build-id=0x12345678")
    for command in (["merge", "-o", "out"], ["show"]):
        message = profkit(*command, raw, "--profiled-binary=rebuilt", status=1).err
        assert all(word in message for word in (raw.name, "rebuilt", build_id, "12345678"))
        message = profkit(*command, raw, status=1).err
        assert "--profiled-binary" in message and build_id in message
    run("llvm-strip-22", app, "-o", "stripped")
    assert "no debug information" in profkit("show", raw, "--profiled-binary=stripped", status=1).err
    assert not Path("out").exists()


def test_bad_inputs_add_nothing(app):
    good, binary = record(app, 2), f"--profiled-binary={app}"
    data = record(app, 3).read_bytes()
    bad = {f"cut-{size}": data[:size] for size in range(8, len(data), 7)}
    # The last stack is lost, which shows only once the others have been symbolised.
    (stacks_offset,) = struct.unpack_from("<Q", data, 40)
    bad["stackless"] = bytearray(data)
    bad["stackless"][stacks_offset] -= 1
    for name, content in bad.items():
        Path(name).write_bytes(content)
    result = profkit("merge", "--failure-mode=all", binary, *bad, good, "-o", "out")
    assert result.err.count("truncated") == len(bad) - 1
    assert "stackless: offset" in result.err
    profkit("merge", binary, good, "-o", "expected")
    assert Path("out").read_bytes() == Path("expected").read_bytes()


def test_flipped_bits_never_crash(app):
    rng = random.Random(1)
    data = record(app, 3).read_bytes()
    names = [f"flip-{i}" for i in range(600)]
    for name in names:
        damaged = bytearray(data)
        damaged[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        Path(name).write_bytes(damaged)
    result = profkit("merge", "--failure-mode=all", f"--profiled-binary={app}", *names, "-o", "out")
    assert "damaged" in result.err
    profdata("show", "--memory", "out")
