"""What gen does beyond llvm-profgen: the account, errors that name their cause, and more kinds of input and output."""

import random
import re
import shutil
from pathlib import Path

import pytest
from binary.programs import build_for
from gen.workshop import ALL_CONTEXTS, LINES, PROBES, PROGRAMS, functions, gen, profgen
from support import PROFKIT, SANITIZED_BUILD, profdata, profkit, run

from gen import walker


def fails(*flags):
    result = profkit("gen", *flags, "-o", "never", status=1)
    assert not Path("never").exists()
    return result.err


def doubled(profile):
    """Only for line profiles, in which every number after a colon is a count."""
    return re.sub(r"(?<=[: ])(?<!  )(?<!\n )\d+(?=[ :\n])", lambda number: str(2 * int(number[0])), profile)


def test_every_sample_is_accounted_for(workshop):
    binary = workshop.binary("c")
    instructions, starts = walker.disassemble(binary)
    jump = next(at for at, it in instructions.items() if it.kind == "branch" and it.function == starts["operate"])
    branch = f" {jump:#x}/{instructions[jump].target:#x}/P/-/-/0"
    plt = starts["qsort@plt"]
    extras = [
        "\t7f0000000000\n 0x7f0000000010/0x7f0000000020/P/-/-/0\n\n" * 2,
        f"\t{plt:x}\n {plt:#x}/0x7f0000000020/P/-/-/0\n\n" * 3,
        f"\t{starts['main']:x}\n{branch}\n\n" * 4,
        f" {jump:x}{branch}\n" * 5,
        f"\t{jump:x}\n\n" * 6,
    ]

    def account(text):
        Path("script").write_text(text)
        line = gen(f"--binary={binary}", "--perfscript=script").err.splitlines()[0]
        return {fate: int(count.replace(",", "")) for count, fate in re.findall(r"(\d[\d,]*) ([a-zA-Z ]+)", line)}

    text = workshop.text("c", call_stacks=True, n_samples=300)
    before, after = account(text), account(text + "\n" + "".join(extras))
    assert after["samples"] == sum(after.values()) / 2
    assert {fate: count - before.get(fate, 0) for fate, count in after.items()} == {
        "samples": 20,
        "used": 0,
        "outside the binary": 2,
        "at no instruction or in the PLT": 3,
        "in a prologue or epilogue": 4,
        "without a call stack": 5,
        "without a branch stack": 6,
    }


def test_ranges_that_are_left_out_can_be_listed(workshop):
    warnings = gen(*workshop.inputs("c"), "--show-detailed-warning").err
    listed = re.findall(r"the range 0x\w+-0x\w+ \(count (\d+)\) runs backwards", warnings)
    assert re.search(
        rf"warning: {sum(map(int, listed))} of [\d,]+ ranges between branches are left out, as no", warnings
    )


def test_too_few_samples(workshop):
    assert "samples are too few" in gen(*workshop.inputs("c"), "--profile-density-threshold=1e6").err
    assert "samples are too few" not in gen(*workshop.inputs("c"), "--profile-density-threshold=1").err


def test_no_debug_information(workshop):
    assert re.search(r"error: .*c-no-debug: .*debug information", fails(*workshop.inputs("c-no-debug")))
    assert gen(*workshop.inputs("c-no-debug"), "--skip-symbolization").out


def test_no_debug_information_where_the_samples_are():
    Path("other.c").write_text("int other(void) { return 1; }\n")
    run("clang-22", "-g", "-c", "other.c")
    run("clang-22", "-O2", PROGRAMS / "calc.c", "other.o", "-o", "app")
    Path("script").write_text(walker.recording(Path("app").resolve(), n_samples=100))
    assert "app: the code that was sampled has no debug information" in fails("--binary=app", "--ps=script")


def test_the_wrong_binary(workshop):
    shutil.copy(workshop.binary("c-gcc"), "c")
    assert "seems to be another build" in fails("--binary=c", f"--perfscript={workshop.script('c')}")


def test_no_samples_in_the_binary(workshop):
    mapping = workshop.script("c").read_text().split("\n")[0]
    Path("script").write_text(f"{mapping}\n 7f0000000000 0x7f0000000010/0x7f0000000020/P/-/-/0\n")
    assert "none of the 1 samples is in the code of" in fails(workshop.inputs("c")[0], "--ps=script")


def test_everything_trimmed(workshop):
    flags = ["--trim-cold-profile", "--profile-summary-cold-count=1000000000"]
    assert "empty once its cold functions are left out" in fails(*workshop.inputs("c"), *flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ps=SCRIPT", "--binary=FILE"),
        ("--binary=BINARY", "give the input with one of"),
        ("--binary=BINARY --ps=SCRIPT --pd=SCRIPT", "give only one of"),
        ("--binary=BINARY SCRIPT", "a recording is given as --perfdata=FILE"),
        ("--binary=BINARY --ps=missing", "missing: cannot open"),
        ("--binary=SCRIPT --ps=SCRIPT", "not an ELF file"),
        ("--binary=BINARY --ps=SCRIPT --compress-recursion=-2", "takes a whole number, or -1"),
        ("--binary=BINARY --ps=SCRIPT --csprof-max-cold-context-depth=0", "must be at least 1"),
        ("--binary=BINARY --ps=SCRIPT --profile-summary-cutoff-hot=1000000", "at most 999999"),
        ("--binary=BINARY --ps=SCRIPT --show-source-locations", "needs --show-disassembly-only"),
        ("--binary=BINARY --ps=SCRIPT --data-access-perftrace=SCRIPT", "no samples with data addresses"),
    ],
)
def test_mistakes_on_the_command_line(workshop, flags, message):
    flags = flags.replace("BINARY", str(workshop.binary("c"))).replace("SCRIPT", str(workshop.script("c")))
    assert message in fails(*flags.split())


def test_a_flag_that_cannot_apply_warns(workshop):
    assert "--use-md5 has no effect without --format=extbinary" in gen(*workshop.inputs("c"), "--use-md5").err


def test_the_link_name(workshop):
    Path("llvm-profgen-19").symlink_to(PROFKIT)
    assert (
        run("./llvm-profgen-19", *workshop.inputs("c"), "-format", "text", "-o=-").out == gen(*workshop.inputs("c")).out
    )
    assert "LLVM version 19" in run("./llvm-profgen-19", "--version").out
    Path("llvm-profgen-13").symlink_to(PROFKIT)
    run("./llvm-profgen-13", *workshop.inputs("c"), "-o", "old")
    assert "fibonacci" in profdata("show", "--sample", "old", release=13).out


def test_recordings_add_up(workshop):
    binary, script = workshop.inputs("c")
    assert gen(binary, script, script).out == doubled(gen(binary, script).out)
    assert "has call stacks, unlike the input before it" in fails(binary, script, workshop.inputs("c", True)[1])


def test_a_stripped_binary_with_its_debug_file(workshop):
    for build in ("c", "c-probes"):
        binary, script = workshop.inputs(build, call_stacks=True)
        run("llvm-objcopy-22", "--only-keep-debug", workshop.binary(build), "debug")
        run("llvm-objcopy-22", "--strip-all", workshop.binary(build), build)
        assert gen(f"--binary={build}", "--debug-binary=debug", script).out == gen(binary, script).out


def test_a_package_of_split_dwarf(workshop):
    run("clang-22", "-O2", "-fno-omit-frame-pointer", *LINES, "-gsplit-dwarf", PROGRAMS / "calc.c", "-o", "c")
    run("llvm-dwp-22", "-e", "c", "-o", "package")
    next(Path().glob("*.dwo")).unlink()
    assert gen("--binary=c", "--dwp=package", workshop.inputs("c")[1]).out == gen(*workshop.inputs("c")).out


def test_a_kernel_at_a_random_address(workshop):
    binary = f"--binary={workshop.binary('c-kernel')}"
    Path("unmoved").write_text(workshop.text("c-kernel"))
    start = walker.code_segment(workshop.binary("c-kernel"))[1] + 0x200000
    samples = workshop.text("c-kernel", bias=0x200000).split("\n", 1)[1]
    Path("moved").write_text(
        f"PERF_RECORD_MMAP -1/0: [{start:#x}(0x100000) @ {start:#x}]: x [kernel.kallsyms]_text\n{samples}"
    )
    assert gen(binary, "--kernel", "--ps=moved").out == profgen(binary, "--ps=unmoved")


def test_static_functions_of_one_name_keep_their_own_probes():
    for name, factor in (("a", 3), ("b", 5)):
        Path(f"{name}.c").write_text(
            f"__attribute__((noinline)) static int twin(int x) {{ return x * {factor}; }}\n"
            f"int {name}(int x) {{ return twin(x) + 1; }}\n"
        )
    run("clang-22", "-O2", *PROBES, "-fno-unique-internal-linkage-names", "-shared", "-fPIC", "a.c", "b.c", "-o", "lib")
    twins = re.findall(r"0*(\w+) t twin", run("llvm-nm-22", "lib").out)
    Path("counts").write_text(f"2\n{twins[0]}-{twins[0]}:7\n{twins[1]}-{twins[1]}:100\n0\n")
    assert gen("--binary=lib", "--up=counts", "--use-offset=0").out.startswith("twin:107:107\n")


def test_functions_that_only_the_symbol_table_knows(workshop):
    run("llvm-objcopy-22", "--strip-debug", workshop.binary("c-probes"), "c-probes")
    binary, script = workshop.inputs("c-probes")
    assert gen("--binary=c-probes", script).out == gen(binary, script).out == profgen("--binary=c-probes", script)
    assert "debug information" in fails("--binary=c-probes", script, "--load-function-from-symbol=0")


def test_probes_of_functions_that_rustc_inlined_itself(workshop):
    profile = gen(*workshop.inputs("rust-probes-generic", call_stacks=True)).out
    assert re.search(r"words\w*4grow.*\n 1: [1-9]", profile)


def test_the_preinliner_on_recursion_that_is_not_compressed(workshop):
    def total(*flags):
        profile = gen(*workshop.inputs("c-probes", call_stacks=True), "--compress-recursion=0", *flags).out
        return sum(map(int, re.findall(r"(?m)^\[.*\]:(\d+):\d+$", profile)))

    assert total("--gen-cs-nested-profile=0") == total(*ALL_CONTEXTS) > 0


def test_a_return_to_a_place_that_follows_no_call(workshop):
    instructions, starts = walker.disassemble(workshop.binary("c"))
    back = min(at for at, it in instructions.items() if it.kind == "return" and it.function == starts["sum"])
    caller = next(it.following for it in instructions.values() if it.target == starts["operate"])
    place = instructions[starts["fibonacci"]].following
    Path("script").write_text(f"\t{instructions[place].following:x}\n\t{caller:x}\n {back:#x}/{place:#x}/P\n")
    assert re.findall(r"\[.*\]", gen(workshop.inputs("c")[0], "--ps=script", "--skip-symbolization").out) == ["[sum]"]


def test_damaged_probes_never_crash(workshop):
    run("llvm-objcopy-22", "--dump-section=.pseudo_probe=probes", workshop.binary("c-probes"), "unused")
    original, rng, messages = Path("probes").read_bytes(), random.Random(1), ""
    for _ in range(25):
        damaged = bytearray(original[: rng.choice([len(original), rng.randrange(1, len(original))])])
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        Path("probes").write_bytes(damaged)
        run("llvm-objcopy-22", "--update-section=.pseudo_probe=probes", workshop.binary("c-probes"), "c-probes")
        result = gen("--binary=c-probes", workshop.inputs("c-probes", call_stacks=True)[1], status=None)
        assert result.returncode in (0, 1), result.err
        messages += result.err
    assert "error: c-probes: offset 0x" in messages


def test_many_distinct_stacks(workshop):
    """Enough of them that they are folded into contexts on the way, which must change nothing."""
    instructions, _ = walker.disassemble(workshop.binary("c-probes"))
    returns = [it.following for it in instructions.values() if it.kind == "call" and it.following][-12:]
    mapping, *samples = workshop.text("c-probes", call_stacks=True).rstrip().split("\n\n")
    rng = random.Random(2)
    deep = [
        sample.replace("\n ", "".join(f"\n\t{rng.choice(returns):x}" for _ in range(100)) + "\n ", 1)
        for sample in (re.sub(r"\n\t +7f0000001\w+", "", sample) for sample in samples * 2)
    ]
    Path("script").write_text("\n\n".join([mapping, *deep]) + "\n")
    flags = [workshop.inputs("c-probes")[0], "--ps=script", "--skip-symbolization", "--csprof-max-context-depth=3"]
    assert gen(*flags).out == profgen(*flags)


def test_an_unsymbolized_profile_as_people_save_it(workshop):
    binary, script = workshop.inputs("c", call_stacks=True)
    counts = gen(binary, script, "--skip-symbolization").out
    Path("clean").write_text(counts)
    Path("saved").write_bytes(b"\xef\xbb\xbf" + counts.replace("\n", " \r\n\r\n").rstrip().encode())
    assert gen(binary, "--up=saved", *ALL_CONTEXTS).out == gen(binary, "--up=clean", *ALL_CONTEXTS).out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the input holds no samples"),
        ("2\n10-20:1\n", "counts: line 2: truncated: the file ends before a range"),
        ("1\n10->20:1\n0\n", "counts: line 2: expected a range"),
        ("1\n20-10:1\n0\n", "counts: line 2: expected a range that does not run backwards"),
        ("1\n10-20:18446744073709551615\n0\n", "counts: line 2: the counts add up to more than 2^52"),
        ("[main @ f]\n0\n0\n", "counts: line 1: expected a frame such as main:3.1"),
        ("[0x10]\n0\n0\n", "as the binary has no pseudo-probes"),
        ("[" + "f:1 @ " * 2000 + "f]\n0\n0\n", "counts: line 1: the context has more than"),
        ("[f]\n0\n0\n0\n0\n", "counts: line 4: expected a context in brackets"),
        ("1\n10000-ffffffffff000000:1\n0\n", "has no debug information"),
    ],
)
def test_bad_unsymbolized_profiles(workshop, text, message):
    Path("counts").write_text(text)
    assert message in fails(workshop.inputs("c")[0], "--up=counts")


@pytest.mark.parametrize(("build", "flags"), [("c", LINES), ("c-probes", PROBES)])
@pytest.mark.parametrize("call_stacks", [False, True])
def test_clang_uses_the_profile(workshop, build, flags, call_stacks):
    profkit("gen", *workshop.inputs(build, call_stacks), "-o", "profile")
    command = ["clang-22", "-O2", *flags, "-fprofile-sample-use=profile", "-S", "-emit-llvm", "-o", "-"]
    result = run(*command, "-Rpass=sample-profile-inline", PROGRAMS / "calc.c")
    assert "to match profiling context" in result.err
    assert max(map(int, re.findall(r'"function_entry_count", i64 (\d+)', result.out))) > 100


def test_gcc_uses_the_profile(workshop):
    profkit("gen", *workshop.inputs("c-gcc", call_stacks=True), "--format=gcc", "-o", "profile")
    run("gcc", "-O2", "-g", "-fauto-profile=profile", "-fdump-ipa-afdo=dump", "-c", PROGRAMS / "calc.c")
    assert re.search(r"\[count: [1-9]\d\d", Path("dump").read_text())
    lines = profkit("merge", "--sample", "--text", "profile").out
    assert len(functions(lines)) > 5
    assert not re.search(r"(?m)^ +\d+\.\d+:", lines)


def test_listing_one_function(workshop):
    flags = ["--show-disassembly-only", "--disassemble-functions=sum,first_hop"]
    listing = profkit("gen", workshop.inputs("c")[0], *flags).out
    assert sorted(re.findall(r"(?m)^<(.*)>:", listing)) == ["first_hop", "sum"]
    assert re.search(r"<first_hop>:\n( +\w+:\t.*\n)+ +\w+:\tjmp 0x\w+\n", listing)


@pytest.mark.parametrize(("build", "call_stacks"), [("c", False), ("c-probes", True)])
def test_the_library_stops_when_cancelled(workshop, build, call_stacks):
    probe = [
        SANITIZED_BUILD / "tests" / "unit" / "gen_probe",
        workshop.binary(build),
        workshop.script(build, call_stacks),
    ]
    n_asked = int(run(*probe, "whole", 0).out)
    assert Path("whole").read_text() == gen(*workshop.inputs(build, call_stacks)).out
    assert n_asked > 30
    for n in (1, 2, 3, n_asked // 2, n_asked):
        assert int(run(*probe, "never", n, status=3).out) == n
        assert not Path("never").exists()


def test_every_format_in_the_help_can_be_written(workshop):
    outputs = {}
    for name in re.search(r"--format=(\w+\|[\w|]+)", profkit("gen", "--help").out)[1].split("|"):
        build = "c-block-map" if name == "propeller" else "c"
        outputs[name] = profkit("gen", *workshop.inputs(build), f"--format={name}", "-o", "-").stdout
    assert len(set(outputs.values())) == len(outputs) >= 5
    assert outputs["unsymbolized"] == gen(*workshop.inputs("c"), "--skip-symbolization").stdout


def test_two_functions_inlined_at_one_place_keep_their_own_contexts():
    Path("app.c").write_text(
        "volatile int v;\nstatic void one(void) {\n v = 1;\n}\nstatic void two(void) {\n\n\n v = 2;\n}\n"
        "#define BOTH one(); two();\nint main(void) {\n BOTH\n return v;\n}\n"
    )
    run("clang-22", "-O2", "-g", "-gno-column-info", "app.c", "-o", "app")
    instructions, starts = walker.disassemble(Path("app").resolve())
    end = next(at for at, it in instructions.items() if it.kind == "return" and it.function == starts["main"])
    branches = f" {end:#x}/0x7f0000000020/P/-/-/0 0x7f0000000010/{starts['main']:#x}/P/-/-/0"
    Path("script").write_text(f"7\n\t7f0000000020\n{branches}\n")
    profile = gen("--binary=app", "--perfscript=script", *ALL_CONTEXTS).out
    assert re.search(r"\[main:1 @ one\]:7:0\n 1: 7\n !", profile)
    assert re.search(r"\[main:1 @ two\]:7:0\n 3: 7\n !", profile)


def test_addresses_are_filtered_by_build_id(workshop):
    binary = workshop.binary("c")
    own = re.search(r"Build ID: (\w+)", run("llvm-readelf-22", "-n", binary).out)[1]
    samples, others = (workshop.text("c", n_samples=100, seed=seed).split("\n", 1)[1] for seed in (1, 2))
    Path("plain").write_text(samples)
    expected = gen(f"--binary={binary}", "--perfscript=plain").out
    for build_id, flags in [(own, []), ("abcd", ["--filter-build-id=abcd"])]:
        Path("script").write_text(others + others.replace("0x", "ff00:0x") + samples.replace("0x", f"{build_id}:0x"))
        assert gen(f"--binary={binary}", "--perfscript=script", *flags).out == expected


@pytest.mark.parametrize("target", ["x86_64-pc-windows-msvc", "arm64-apple-macos12", "wasm32-wasip1"])
def test_a_program_for_another_system_is_refused(workshop, target):
    Path("app.c").write_text("int main(void) { return 0; }")
    build_for(target, "app.c", "-gdwarf")
    for words in ([workshop.inputs("c")[1]], ["--show-disassembly-only"]):
        assert "app: not an ELF file" in fails("--binary=app", *words)


def test_many_callees_of_one_context_are_all_inlined(workshop):
    sites = random.Random(1).sample(range(1, 3001), 3000)
    contexts = "".join(f"[main:{site} @ callee{site}]:9:1\n 1: 9\n" for site in sites)
    Path("profile").write_text(f"[main]:5:1\n 0: 5\n{contexts}")
    limits = ["--sample-profile-cold-inline-threshold=5", "--sample-profile-inline-limit-min=1000000"]
    flags = ["--llvm-sample-profile=profile", "--use-context-cost-for-preinliner=0", *limits]
    text = gen(workshop.inputs("c")[0], *flags).out
    assert re.findall(r"(?m)^ (\d+): callee\1:9$", text) == [str(site) for site in range(1, 3001)]


@pytest.mark.parametrize("name", ["data", "data.0"])
def test_the_output_spares_the_files_of_a_directory(workshop, name):
    Path("recording").mkdir()
    Path("recording", name).write_text("kept")
    result = profkit("gen", workshop.inputs("c")[0], "--perfdata=recording", "-o", f"recording/{name}", status=1)
    assert "would replace the input" in result.err
