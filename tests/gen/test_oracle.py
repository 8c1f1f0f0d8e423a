"""From branch stacks, gen writes the text that llvm-profgen 22 writes."""

import os
import re
from pathlib import Path

import pytest
from gen.workshop import (
    ALL_CONTEXTS,
    NO_PREINLINER,
    assert_same_but_for_recursive_heads,
    assert_same_profile,
    gen,
    profgen,
    without_phantoms,
    without_was_inlined,
)
from support import profdata, profkit, run

from gen import walker

LINE_BUILDS = ["c", "c-dwarf4", "c-split", "c-flow-sensitive", "c-gcc", "c-aarch64", "c++"]
PROBE_BUILDS = [
    "c-probes",
    "c-probes-no-debug",
    "c-probes-14",
    "c-probes-16",
    "c-probes-flow-sensitive",
    "c-probes-aarch64",
    "c++-probes",
    "rust-probes",
]


@pytest.mark.parametrize("build", LINE_BUILDS + PROBE_BUILDS)
def test_without_contexts(workshop, build):
    assert_same_profile(*workshop.inputs(build))


@pytest.mark.parametrize("build", LINE_BUILDS + PROBE_BUILDS)
@pytest.mark.parametrize("flags", [ALL_CONTEXTS, [NO_PREINLINER]], ids=["all", "cold-merged"])
def test_contexts_without_the_preinliner(workshop, build, flags):
    assert_same_profile(*workshop.inputs(build, call_stacks=True), *flags)


@pytest.mark.parametrize("build", PROBE_BUILDS)
def test_preinliner_with_probes(workshop, build):
    assert_same_profile(*workshop.inputs(build, call_stacks=True))


@pytest.mark.parametrize("build", ["c", "c-gcc", "c-aarch64", "c++", "rust"])
def test_preinliner_with_lines(workshop, build):
    flags = workshop.inputs(build, call_stacks=True)
    assert_same_but_for_recursive_heads(gen(*flags).out, profgen(*flags))


def test_preinliner_keeps_every_call_of_a_recursive_function(workshop):
    flags = workshop.inputs("c", call_stacks=True)

    def n_calls(profile):
        return sum(map(int, re.findall(r"(?m)^\[(?:.* @ )?fibonacci\]:\d+:(\d+)$", profile)))

    n_sampled = n_calls(profgen(*flags, *ALL_CONTEXTS))
    assert n_calls(gen(*flags, "--gen-cs-nested-profile=0").out) == n_sampled
    assert n_calls(profgen(*flags, "--gen-cs-nested-profile=0")) < n_sampled


def test_rust(workshop):
    flags = workshop.inputs("rust")
    assert gen(*flags).out == without_phantoms(profgen(*flags))
    flags = [*workshop.inputs("rust", call_stacks=True), NO_PREINLINER]
    assert without_was_inlined(gen(*flags).out) == without_was_inlined(profgen(*flags))


@pytest.mark.parametrize(
    "flags",
    [
        "--update-total-samples",
        "--trim-cold-profile --profile-summary-cold-count=3000",
        "--trim-cold-profile --profile-summary-cutoff-cold=100000",
        "--fill-zero-for-all-funcs",
        "--mark-all-context-preinlined",
        "--use-dwarf-correlation",
    ],
)
def test_flags_without_contexts(workshop, flags):
    inputs = workshop.inputs("c-probes" if "dwarf" in flags else "c")
    assert_same_profile(*inputs, *flags.split())
    assert gen(*inputs, *flags.split()).out != gen(*inputs).out


@pytest.mark.parametrize(
    "flags",
    [
        "--ignore-stack-samples",
        "--gen-cs-nested-profile=0",
        "--generate-merged-base-profiles",
        "--mark-all-context-preinlined",
        "--trim-cold-profile --profile-summary-hot-count=2000",
        "--csprof-merge-cold-context",
        "--csprof-merge-cold-context --csprof-max-cold-context-depth=2 --profile-summary-cutoff-hot=900000",
        "--csprof-max-context-depth=2",
        "--csprof-max-unsymbolized-context-depth=1",
        "--infer-missing-frames=0",
        "--max-search-depth=1",
        "--csspgo-replay-preinline",
        "--use-context-cost-for-preinliner=0",
        "--sample-profile-hot-inline-threshold=1",
        "--sample-profile-hot-inline-threshold=1 --csspgo-preinliner-multiplier-for-previous-inlining=1",
        "--sample-profile-cold-inline-threshold=50 --profile-summary-cold-count=40",
        "--sample-profile-inline-growth-limit=2",
        "--sample-profile-inline-limit-min=5000",
        "--sample-profile-inline-limit-max=300",
    ],
)
def test_flags_with_contexts(workshop, flags):
    inputs = workshop.inputs("c-probes", call_stacks=True)
    assert_same_profile(*inputs, *flags.split())
    assert gen(*inputs, *flags.split()).out != gen(*inputs).out


@pytest.mark.parametrize("build", ["c", "c-probes"])
@pytest.mark.parametrize("flag", ["--compress-recursion=0", "--compress-recursion=1", "--csprof-max-context-depth=3"])
def test_shortening_contexts(workshop, build, flag):
    inputs = [*workshop.inputs(build, call_stacks=True), *ALL_CONTEXTS]
    assert_same_profile(*inputs, flag)
    assert gen(*inputs, flag).out != gen(*inputs, "--compress-recursion=-1").out


@pytest.mark.parametrize("seed", range(2, 6))
def test_other_walks(workshop, seed):
    Path("script").write_text(workshop.text("c-probes", seed=seed, call_stacks=True, n_samples=200 * seed))
    assert_same_profile(f"--binary={workshop.binary('c-probes')}", "--perfscript=script")


@pytest.mark.parametrize("build", ["c", "c-probes", "c-dwarf4"])
@pytest.mark.parametrize("call_stacks", [False, True])
@pytest.mark.parametrize("base", ["--use-offset", "--use-offset=0", "--use-first-loadable-segment-as-base"])
def test_unsymbolized_profiles(workshop, build, call_stacks, base):
    binary, script = workshop.inputs(build, call_stacks)
    assert_same_profile(binary, script, base, "--skip-symbolization")
    Path("oracle.txt").rename("counts")
    if call_stacks and build != "c-probes":
        # The text does not say which contexts were inlined.
        assert_same_profile(binary, "--unsymbolized-profile=counts", base, NO_PREINLINER)
    else:
        assert gen(binary, "--up=counts", base).out == gen(binary, script).out


def test_refining_a_profile(workshop):
    binary, script = workshop.inputs("c-probes", call_stacks=True)
    Path("contexts").write_text(gen(binary, script, *ALL_CONTEXTS).out)
    assert_same_profile(binary, "--llvm-sample-profile=contexts")
    assert "!Attributes: 3" in Path("oracle.txt").read_text()


@pytest.mark.parametrize(
    ("build", "call_stacks", "flags"),
    [
        ("c", False, "--format=binary"),
        ("c", False, "--populate-profile-symbol-list"),
        ("c-flow-sensitive", False, "--use-md5"),
        ("c-probes", True, "--format=extbinary"),
        ("c-probes", True, "--gen-cs-nested-profile=0"),
    ],
)
def test_binary_formats(workshop, build, call_stacks, flags):
    def shown(path):
        symbols = ["--show-prof-sym-list"] if "symbol-list" in flags else []
        text = profdata("show", "--sample", "--all-functions", *symbols, "--detailed-summary", path).out
        sections = "" if "=binary" in flags else profdata("show", "--sample", "--show-sec-info-only", path).out
        return sorted(text.splitlines()), re.findall(r"Flags: .*", sections)

    profkit("gen", "--fit-counts=0", *workshop.inputs(build, call_stacks), flags, "-o", "ours")
    run("llvm-profgen-22", *workshop.inputs(build, call_stacks), flags, "-o", "theirs")
    assert shown("ours") == shown("theirs")


def test_density(workshop):
    flags = [*workshop.inputs("c"), "--show-density", "--profile-density-cutoff-hot=900000", "-o", "out"]
    assert profkit("gen", "--fit-counts=0", *flags).out == run("llvm-profgen-22", *flags).out != ""


def test_mappings_are_shown(workshop):
    flags = [*workshop.inputs("c"), "--show-mmap-events", "-o", "out"]
    assert profkit("gen", *flags).out == run("llvm-profgen-22", *flags).out != ""


@pytest.mark.parametrize(("build", "flag"), [("c++", "--show-source-locations"), ("c++-probes", "--show-pseudo-probe")])
def test_disassembly(workshop, build, flag):
    def outline(listing):
        """Without the assembly, which each disassembler spells in its own way, and without the PLT."""
        listing = re.sub(r"\nDisassembly of section \.plt .*\n\n", "", listing)
        return re.sub(r"(?m)^( +[0-9a-f]+:)\t.*?( [\w.]+:\d[^\t\n]*)?$", r"\1\2", listing.replace("\t\t", "\t"))

    flags = [f"--binary={workshop.binary(build)}", "--show-disassembly-only", flag, "-o", "unused"]
    ours = outline(profkit("gen", *flags).out)
    assert " @ " in ours
    assert ours == outline(run("llvm-profgen-22", *flags).out)


def test_vtable_loads(workshop):
    binary = workshop.binary("c++")
    instructions, functions = walker.disassemble(binary)
    calls = [
        at for at, it in instructions.items() if it.function == functions["_ZNK5Group4areaEv"] and it.kind == "call"
    ]
    symbols = {name: int(at, 16) for at, name in re.findall(r"(\w+) . (_ZTV\d\w+)", run("llvm-nm-22", binary).out)}
    bias = 0x555555554000
    lines = [workshop.script("c++").read_text().split("\n")[0]]
    for segment in re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) RW", run("llvm-readelf-22", "-lW", binary).out):
        offset, address, size = (int(field, 16) for field in segment)
        lines.append(
            f"PERF_RECORD_MMAP2 77/77: [{bias + (address & ~0xFFF):#x}({size + 0x1000:#x}) @ {offset & ~0xFFF:#x} "
            f"08:01 1234 0]: r--p /bin/{binary.name}"
        )
    for address in [symbols["_ZTV6Square"] + 32] * 3 + [symbols["_ZTV5Group"] + 32, 0x10]:
        sample = f"77/77: {calls[0] + bias:#x} period: 3 addr: {address + bias:#x}"
        lines.append(f"0 1 0x8 [0x30]: PERF_RECORD_SAMPLE(IP, 0x4002): {sample}")
    Path("loads").write_text("\n".join(lines) + "\n")
    flags = [*workshop.inputs("c++"), "--data-access-perftrace=loads"]
    assert_same_profile(*flags)
    profkit("gen", *flags, "-o", "binary")
    assert "vtables _ZTV5Group:1 _ZTV6Square:3" in profdata("merge", "--sample", "--text", "binary").out


def test_a_hardware_recording():
    directory = Path(os.environ.get("PROFKIT_AUTOFDO_TESTDATA", "absent"))
    if not (directory / "test.lbr").exists():
        pytest.skip("set PROFKIT_AUTOFDO_TESTDATA to the testdata directory of github.com/google/autofdo")
    assert_same_profile(f"--binary={directory / 'test.binary'}", f"--perfdata={directory / 'test.lbr'}")
