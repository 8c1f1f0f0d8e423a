"""Makes what the fuzz targets start from: a folder of seeds for each, and the companions that their commands name."""

import contextlib
import difflib
import random
import re
import shutil
import struct
import tempfile
from pathlib import Path

from binary.programs import HERE as BINARY_TESTS
from binary.programs import build_for
from memprof.test_heap_yaml import SMALL as HEAP_YAML
from perf import recordings as perf
from random_profiles import SampleProgram, temporal_profile
from raw_profiles import IR, Function, raw_profile, value_block
from support import BUILD, FIXTURES, ROOT, run

from gen import walker

HERE = Path(__file__).parent
BUILD_ID = "0123456789abcdef"
NEXT_FILE = b"<next file>"  # as in fuzz.h
COMMON = ["-O1", "-fno-omit-frame-pointer", f"-ffile-prefix-map={ROOT}=.", "-fdebug-compilation-dir=."]
LINKED = ["-fuse-ld=lld-22", f"-Wl,--build-id=0x{BUILD_ID}"]
# Without a C library or padding, a program is a few kilobytes and most mutations hit something.
BARE = ["-nostdlib", "-static", "-noprofilelib", "-fno-ident", "-Wl,-e,main,--unresolved-symbols=ignore-all,-z,norelro"]
COVERAGE = ["-fprofile-instr-generate", "-fcoverage-mapping", "-fcoverage-mcdc"]
PLAIN_NAMES = ["-mllvm", "-enable-name-compression=0"]
PROGRAMS = {
    "lines": ["-g", "-fdebug-info-for-profiling"],
    "dwarf4": ["-gdwarf-4", "-gdwarf64", "-ffunction-sections"],
    "zlib": ["-g", "-gz=zlib"],
    "zstd": ["-g", "-gz=zstd"],
    "split": ["-g", "-gsplit-dwarf"],
    "big-endian": ["-gdwarf-2", "--target=powerpc-linux-gnu"],
    "block-map": ["-fbasic-block-address-map", "-mllvm", "-pgo-analysis-map=all"],
    "probes": ["-g", "-fpseudo-probe-for-profiling"],
    "probes-only": ["-fpseudo-probe-for-profiling"],
    "probes-aarch64": ["-fpseudo-probe-for-profiling", "--target=aarch64-linux-gnu"],
    "covered": [*COVERAGE, *PLAIN_NAMES],
    "covered-zlib": COVERAGE,
    "correlated": [*COVERAGE, *PLAIN_NAMES, "-mllvm", "-profile-correlate=binary"],
    "described": ["-g", "-fprofile-generate", "-mllvm", "-disable-vp", "-mllvm", "-profile-correlate=debug-info"],
}
ALL_CONTEXTS = ["--csspgo-preinliner=0", "--csprof-merge-cold-context=0", "--gen-cs-nested-profile=0"]
RULES = "# Moved\nname 3geo N3lib6shapesE\ntype N3geo6SquareE N3lib6shapes4QuadE\ntype i l\nencoding 4main 5start\n"
RENAMES = "# Renamed\nmain start\ntwice negate\n_ZNK6Square4areaEi area\n"
LISTS = {
    "inputs": "# Inputs\nflat.txt\n3,ir.profraw\r\n 2 , .\n-\n",
    "response": "--text -j 2 '--function=a b' \"-o\" out\\ put @more.rsp --max-loss=1.5 -sparse=false -- flat.txt\n",
    "response-show": "--detailed-summary-cutoffs=1,20 --show-format json --topn=0x10 --profile-isfs\n",
    "response-gen": "--binary=a --csprof-max-context-depth=-1 --pid 7 --format=text\n",
    "renames": RENAMES,
    "symbols": "\ufeffmain\n\n_Z3foov \r\nbar",
    "hints": "# Hints\nsum 1 nta 64\nsum 1.3 t1 -128\nsum:2 @ load 1 t0 256\n",
}


def profkit(*arguments):
    return run(BUILD / "profkit", *arguments).stdout


def make_programs(companions):
    for name, flags in PROGRAMS.items():
        compile_command = ["clang-22", *COMMON, *LINKED, *flags, HERE / "subject.c"]
        run(*compile_command, *BARE, "-o", name, cwd=companions)
        if name in ("covered", "correlated", "described"):
            run(*compile_command, "-o", "runnable", cwd=companions)
            run("./runnable", env={"LLVM_PROFILE_FILE": f"{name}.profraw"}, cwd=companions)
            (companions / "runnable").unlink()
    shutil.copy(companions / "lines", companions / "heap")
    for name in ("lines", "probes"):
        script = walker.recording(companions / name, n_samples=12, call_stacks=name == "probes", roots="main|hop")
        # Without the mapping, it is a recording of a program of any name.
        (companions / f"{name}.perf").write_text(script.partition("\n")[2])
        (companions / f"{name}.txt").write_bytes(generated(companions / name, "--format=text"))


def generated(program, *flags):
    return profkit("gen", f"--binary={program}", f"--perfscript={program}.perf", *flags, "-o", "-")


def fixtures(*patterns):
    paths = sorted(path for pattern in patterns for path in FIXTURES.glob(pattern))
    return {f"{path.parent.name}-{path.name}": path.read_bytes() for path in paths}


def running_sum(function):
    """With a build id, a vtable, a name that has no record, a trace, and a function of two counters."""
    lists = b"\1\2id" + b"\1\6_ZTV1A" + b"\1\1f" + b"\1\1\1\1\7"
    record = b"\4main" + perf.words(1) + b"\2\3\0" + b"\1\1\5\0" + value_block("<", function, lambda index: 9)
    return b"PKWATCH\n" + perf.words(IR) + b"pk\1" + bytes(5) + lists + b"\1" + record


def instr_seeds(companions):
    seeds = fixtures("instr/*/*.prof*")
    functions = [
        Function("main", 1, [3, 0], b"\5", calls=[[(1, 2), (None, 1)]], sizes=[[(8, 1)]]),
        Function("f", 2, [1]),
    ]
    for version, bits, order in [(10, 64, "<"), (10, 32, ">"), (9, 64, ">"), (8, 32, "<"), (5, 64, "<")]:
        seeds[f"raw-{version}-{bits}"] = raw_profile(functions, version, bits, order, IR)
    seeds["running-sum"] = running_sum(functions[0])
    seeds["intermediate"] = profkit("merge", companions / "ir.profraw", "--intermediate", "-o", "-")
    seeds["traces"] = temporal_profile(random.Random(1), 9, 4)
    seeds["correlated"] = (companions / "correlated.profraw").read_bytes()
    return seeds


def raw_heap_profile(version, program):
    """The programs of the real runtime are too large to open for every input."""
    addresses = [address for address, i in walker.disassemble(program)[0].items() if i.kind == "call"]
    _, start, size = walker.code_segment(program)
    build_id = bytes.fromhex(BUILD_ID).ljust(32, b"\0")
    segments = perf.words(1, start, start + size, 0) + (perf.words(8) if version > 2 else b"") + build_id
    block = struct.pack("<I4Q", 2, 30, 10, 20, 64).ljust(100 if version == 1 else 132, b"\0")
    if version > 3:
        block += struct.pack("<IQ", 2, 0) + (perf.words(5, 6) if version == 4 else struct.pack("<HH", 5, 0x1006))
    contexts = perf.words(2, 1) + block + perf.words(2) + block
    stacks = perf.words(2, 1, 3, *addresses[:3], 2, 2, *addresses[-2:])
    offsets = [48, 48 + len(segments), 48 + len(segments) + len(contexts)]
    return perf.words(0xFF6D70726F667281, version, offsets[2] + len(stacks), *offsets) + segments + contexts + stacks


def memprof_seeds(companions):
    seeds = {f"raw-{version}": raw_heap_profile(version, companions / "heap") for version in range(1, 6)}
    seeds["two-dumps"] = seeds["raw-5"] * 2
    seeds["yaml"] = HEAP_YAML
    (companions / "heap.yaml").write_text(HEAP_YAML)
    (companions / "heap.raw").write_bytes(seeds["raw-4"])
    inputs = [companions / "heap.yaml", companions / "heap.raw", f"--profiled-binary={companions / 'heap'}"]
    for version in range(5):
        seeds[f"indexed-{version}"] = profkit("merge", *inputs, f"--memprof-version={version}", "-o", "-")
    seeds["shown"] = profkit("show", "--memory", inputs[0])
    return seeds


def sample_text_seeds(companions):
    seeds = fixtures("sample/*.txt") | {name: (companions / f"{name}.txt").read_bytes() for name in ("lines", "probes")}
    seeds["contexts"] = generated(companions / "probes", "--format=text", *ALL_CONTEXTS)
    seeds["hints"] = "sum:0:0\n 1: 0 __prefetch_nta_0:64 __prefetch_t1_1:18446744073709551488\n"
    return seeds | {f"random-{seed}": SampleProgram(random.Random(seed)).profile()[:1500] for seed in range(6)}


def sample_binary_seeds(companions):
    seeds = fixtures("sample/*binary", "sample/*.afdo")
    seeds["probes-binary"] = generated(companions / "probes")
    seeds["contexts-binary"] = generated(companions / "probes", *ALL_CONTEXTS)
    seeds["gcov-3"] = profkit("merge", FIXTURES / "sample" / "flat.txt", "--gcc", "--gcov-version=3", "-o", "-")
    return seeds


def perf_data_seeds(program):
    offset, start, size = walker.code_segment(program)
    found = re.findall(r"0x(\w+)/0x(\w+)/", Path(f"{program}.perf").read_text())
    branches = [(int(source, 16), int(target, 16)) for source, target in found[:6]]
    ip, first_address = branches[0][1], min(walker.disassemble(program)[0])
    mapping = perf.mapping(1, start, f"/bin/{program.name}", size=size, offset=offset, build_id=BUILD_ID)
    records = [mapping, perf.fork(1, 2, time=1), perf.sample(2, ip, *branches, time=2), perf.ROUND]
    records += [perf.execute(2, time=4), perf.sample(1, ip, *branches[2:], time=3)]
    build_ids = perf.build_id_record(f"/bin/{program.name}", BUILD_ID)
    stream = run("zstd", "-c", "--no-check", stdin=b"".join(records)).stdout

    def with_event(fields, content, **options):
        events = [(perf.attributes(perf.IP | perf.TID | perf.TIME | fields, **options), [])]
        sample = perf.record(9, perf.words(ip) + perf.trailer(1, 1) + content)
        return perf.file_form(mapping, sample, events=events)

    stack = perf.words(3, 2**64 - 512, ip, branches[-1][0] + 5)
    identified = perf.attributes(perf.IDENTIFIER | perf.IP | perf.TID | perf.TIME)
    deferred = [mapping, perf.deferred_sample(ip, 7, time=1), perf.deferred_stack(7, ip, branches[0][0], time=2)]
    directory = perf.directory_form(records[:2], records[2:], [perf.record(81, stream)])
    return {
        "directory": NEXT_FILE.join(directory.values()),
        "deferred": perf.file_form(
            *deferred, events=[(perf.attributes(perf.IP | perf.TID | perf.TIME | perf.CALLCHAIN), [])]
        ),
        "file": perf.file_form(*records, build_ids=build_ids),
        "pipe": perf.pipe_form(perf.build_id_record(f"/bin/{program.name}", BUILD_ID, 67), *records),
        "zstd": perf.file_form(perf.record(81, stream)),
        "kernel": perf.file_form(perf.kernel_mapping(start, first_address), perf.sample(1, ip, *branches)),
        "plain": with_event(0, b""),
        "stacks": with_event(perf.CALLCHAIN | perf.BRANCHES, stack + perf.branch_stack(branches)),
        "read": with_event(perf.READ | perf.RAW, perf.words(1, 7, 8, 4), read_format=12),
        "events": perf.file_form(
            perf.record(9, perf.words(6, ip) + perf.trailer(1, 1)), events=[(identified, [5]), (identified, [6])]
        ),
    }


def vtable_loads(program):
    vtable = int(re.search(r"(\w+) \w _ZTV1A", run("nm", program).out)[1], 16)
    call = next(address for address, i in walker.disassemble(program)[0].items() if i.kind == "call" and not i.target)
    mapping = walker.recording(program, n_samples=0)
    return f"{mapping}0 1 0x8 [0x30]: PERF_RECORD_SAMPLE(IP, 0x4002): 77/77: {call:#x} period: 3 addr: {vtable:#x}\n"


def recording_seeds(companions):
    seeds = {"loads": vtable_loads(companions / "lines")}
    for program in (companions / "lines", companions / "probes"):
        own = perf_data_seeds(program)
        own["script"] = walker.recording(program, n_samples=2, bias=0x555555554000)
        own["stacks-script"] = walker.recording(program, seed=2, n_samples=2, call_stacks=True, roots="main|hop")
        unmapped = walker.recording(program, n_samples=2).partition("\n")[2]
        own["build-id-script"] = unmapped.replace("0x", "ff00:0x") + unmapped.replace("0x", f"{BUILD_ID}:0x")
        own["unsymbolized"] = generated(program, "--skip-symbolization")
        seeds |= {f"{program.name}-{name}": content for name, content in own.items()}
    return seeds


def mangling_seeds(companions):
    run("clang++-22", "-std=c++20", "-w", "-c", HERE.parent / "mangling" / "zoo.cpp", "-o", companions / "zoo.o")
    symbols = sorted(set(run("nm", "--format=just-symbols", companions / "zoo.o").out.split()))
    (companions / "zoo.o").unlink()
    symbols = [symbol for symbol in symbols if len(symbol) < 200]
    symbols = random.Random(1).sample(symbols, min(len(symbols), 200))
    names = ["main", "a.c;_ZN3geo4areaERKNS_6SquareE.llvm.1", "_ZN3geo6SquareC2Ei", *symbols[:3]]
    (companions / "mangled.txt").write_text("".join(f"{name}:1:1\n 1: 1\n" for name in names))
    rust = "_RNvCs1234_5words5count\n_ZN5words5count17h0123456789abcdefE\n"
    seeds = {"rules": RULES, "nm": "0000000000001130 T _ZN3lib6shapes4QuadC2El\n U main\n", "rust": rust}
    return seeds | {f"symbol-{number}": symbol for number, symbol in enumerate(symbols)}


def object_seeds(_companions):
    """Every format but ELF, and the containers."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        targets = {"macho": "arm64-apple-macos12", "coff": "x86_64-pc-windows-msvc", "wasm": "wasm32-wasip1"}
        for name, target in targets.items():
            build_for(target, BINARY_TESTS / "checksum.c", "-Os", "-gdwarf", *COVERAGE, output=name)
        build_for("x86_64-apple-macos12", BINARY_TESTS / "checksum.c", "-Os", output="intel")
        run("llvm-lipo-22", "-create", "macho.o", "intel.o", "-output", "universal")
        shutil.copy("intel.o", "a member with a long name.o")
        for name, option in {"gnu": "--format=gnu", "bsd": "--format=bsd"}.items():
            run("llvm-ar-22", "rc", option, name, "a member with a long name.o", "intel.o")
        names = [*targets, *(f"{name}.o" for name in targets), "intel", "universal", "gnu", "bsd"]
        return {name: Path(name).read_bytes() for name in names}


def coverage_seeds(companions):
    """Objects with nothing but their mappings, so that most mutations hit those. And a patch."""
    origin = FIXTURES / "coverage"
    sections = [f"--only-section=__llvm_{name}" for name in ("covmap", "covfun", "prf_names")]
    (companions / "sources/tmp").mkdir(parents=True, exist_ok=True)
    lines = (origin / "subject.c").read_text().splitlines(keepends=True)
    lines[7:9] = [lines[7].replace("\n", " // LCOV_EXCL_BR_LINE\n"), "#if 0 // LCOV_EXCL_LINE\n"]
    (companions / "sources/tmp/subject.c").write_text("".join(lines))
    seeds = {}
    for release in (10, 18, 23):
        folder, mapped = origin / f"clang-{release}", companions / f"mapped-{release}"
        shutil.copy(folder / "subject.profdata", f"{mapped}.profdata")
        run("llvm-objcopy-22", "--strip-all", *sections, folder / "subject.o", mapped)
        seeds[mapped.name] = mapped.read_bytes()
    hunks = difflib.unified_diff(lines[:6] + ["old\n"] + lines[12:], lines, "a/subject.c", "b/subject.c", n=1)
    seeds["patch"] = "diff --git a/subject.c b/subject.c\n" + "".join(hunks) + "\\ No newline at end of file\n"
    seeds["quoted-patch"] = '--- /dev/null\n+++ "b/tmp/subj\\145ct.c"\t2001\r\n@@ -0,0 +1 @@\n+' + lines[0]
    return seeds


SEED_MAKERS = {
    "instr": instr_seeds,
    "memprof": memprof_seeds,
    "sample": lambda companions: sample_text_seeds(companions) | sample_binary_seeds(companions),
    "recording": recording_seeds,
    "elf": lambda companions: {name: (companions / name).read_bytes() for name in PROGRAMS},
    "objects": object_seeds,
    "coverage": coverage_seeds,
    "names": lambda companions: mangling_seeds(companions) | LISTS,
}


def make(directory):
    """Fills DIRECTORY/companions and DIRECTORY/seeds/TARGET."""
    companions = directory / "companions"
    companions.mkdir(parents=True, exist_ok=True)
    make_programs(companions)
    shutil.copy(FIXTURES / "instr" / "clang-22" / "ir.profraw", companions)
    shutil.copy(FIXTURES / "sample" / "flat.txt", companions)
    for name, text in {"rules.txt": RULES, "renames.txt": RENAMES, "more.rsp": "--sample"}.items():
        (companions / name).write_text(text)
    for target, make_seeds in SEED_MAKERS.items():
        folder = directory / "seeds" / target
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in make_seeds(companions).items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
