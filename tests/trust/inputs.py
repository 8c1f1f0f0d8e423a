"""One small input of every kind that profkit reads, from real compilers where there is no fixture."""

import contextlib
import re
import shutil
from pathlib import Path

from gen.workshop import Workshop
from perf import recordings
from support import BUILD, FIXTURES, ROOT, run

from gen import walker
from memprof import heap_support

SHOP = ROOT / "tests/check/programs/shop.cpp"
COUNTED = ROOT / "tests/correlate/counted.cpp"
TEXTS = {
    "renames": "main start\ntwice double\n",
    "rules": "name 6Square 4Quad\nname 8Triangle N3geo3TriE\n",
    "new-symbols": "_ZNK4Quad4areaEi\nmain\n",
    "hints": "sum 1 nta 64\nsum:2 @ load 1 t0 256\n",
    "list": "3,instr/ir.profraw\ninstr/ir.profdata\n",
    "namesakes": "".join(f"main\n{n}\n1\n1\n" for n in range(70)),
    "repeats": "f:1:1\n" + "".join(f" {n}: 1\n" for n in range(9, 600)) + "f:1:1\n 1: 1\n" * 2,
    "flags": "--sparse @more-flags\n",
    "more-flags": "'instr/ir.proftext'\n",
}
HEAP_YAML = """\
---
HeapProfileRecords:
  - GUID: main
    AllocSites:
      - Callstack:
          - { Function: 0x1, LineOffset: 1, Column: 2, IsInlineFrame: true }
          - { Function: main, LineOffset: 3, Column: 2, IsInlineFrame: false }
        MemInfoBlock:
          TotalSize: 30
    CallSites:
      - Frames:
          - { Function: main, LineOffset: 3, Column: 2, IsInlineFrame: false }
        CalleeGuids: [ 0x1 ]
DataAccessProfiles:
  SampledRecords:
    - { Symbol: table, AccessCount: 7, Locations: [ { FileName: table.c, Line: 8 } ] }
  KnownColdSymbols: [ usage ]
  KnownColdStrHashes: [ 9 ]
...
"""


def quickly(command):
    run(BUILD / "profkit", *command.split())


def make_counted(name, source, *flags):
    run("clang++-22", "-g", "-fuse-ld=lld-22", "-Wl,--build-id", source, *flags, "-o", name)
    run(f"./{name}", 20, env={"LLVM_PROFILE_FILE": f"{name}.profraw"})


def as_records(script, binary):
    offset, address, size = walker.code_segment(binary)
    records = [recordings.mapping(1, address, f"/bin/{binary}", time=1, size=size, offset=offset)]
    records += [recordings.fork(1, 2, time=2)]
    for time, line in enumerate(script.splitlines()[1:], 3):
        branches = [(int(a, 16), int(b, 16)) for a, b in re.findall(r"(0x\w+)/(0x\w+)/", line)]
        records.append(recordings.sample(2, int(line.split()[0], 16), *branches[:6], time=time))
    return [*records, recordings.ROUND]


def make_sampled():
    Path("workshop").mkdir()
    workshop = Workshop(Path("workshop").resolve())
    for build in ("c", "c-probes", "c-split", "c-block-map"):
        shutil.copy(workshop.binary(build), build)
        Path(f"{build}.script").write_text(workshop.text(build, n_samples=40))
        Path(f"{build}.stacks").write_text(workshop.text(build, n_samples=40, call_stacks=True))
    Path("c.few").write_text(workshop.text("c", n_samples=4, call_stacks=True))
    Path("c.addresses").write_text(re.sub(r"(?m) 0x\w+/.*", "", Path("c.script").read_text()))
    records = as_records(workshop.text("c", n_samples=12), "c")
    Path("c.data").write_bytes(recordings.file_form(*records, build_ids=recordings.build_id_record("/lib/x", "ab")))
    packed = run("zstd", "-c", stdin=b"".join(records)).stdout
    Path("c.zstd").write_bytes(recordings.file_form(*(recordings.record(81, p) for p in (packed[:99], packed[99:]))))
    for directory in ("zstd", "stripped"):
        Path(directory).mkdir()
    run("llvm-objcopy-22", "--compress-debug-sections=zstd", "c", "zstd/c")
    run("llvm-objcopy-22", "--only-keep-debug", "--compress-debug-sections=zlib", "c", "stripped/c.debug")
    run("llvm-objcopy-22", "--strip-debug", "--add-gnu-debuglink=stripped/c.debug", "c", "stripped/c")
    quickly("gen --binary=c --perfscript=c.script -o c.afdo")
    quickly("gen --binary=c-probes --perfscript=c-probes.stacks --gen-cs-nested-profile=0 -o c-probes.afdo")
    quickly("gen --binary=c-probes --perfscript=c-probes.stacks --skip-symbolization -o c-probes.unsymbolized")


def make_inputs(directory):
    with contextlib.chdir(directory):
        for name, text in {**TEXTS, "heap.yaml": HEAP_YAML}.items():
            Path(name).write_text(text)
        Path("instr").symlink_to(FIXTURES / "instr" / "clang-22")
        Path("sample").symlink_to(FIXTURES / "sample")
        Path("runs/more").mkdir(parents=True)
        for copy in ("runs/1", "runs/2", "runs/more/3"):
            shutil.copy("instr/vtable.profraw", copy)
        make_counted("covered", COUNTED, "-fprofile-instr-generate", "-fcoverage-mapping")
        make_counted("shop", SHOP, "-O2", "-fprofile-generate")
        Path("shop.cpp").write_text(SHOP.read_text().replace("// EDIT", 'if (state == 42) std::puts("lucky");'))
        make_counted("edited-shop", "shop.cpp", "-O2", "-fprofile-generate")
        for kind in ("debug-info", "binary"):
            make_counted(kind, COUNTED, "-fprofile-generate", "-mllvm", f"-profile-correlate={kind}")
        heap_support.record(heap_support.build("heap"), 3).rename("heap.raw")
        quickly("merge heap.raw --profiled-binary=heap -o heap.profdata")
        quickly("merge heap.yaml instr/ir.profraw --memprof-version=4 -o mixed.profdata")
        quickly("merge heap.yaml --memprof-version=2 -o heap-2.profdata")
        quickly("merge runs --intermediate -o intermediate")
        quickly("prefetch --from=hints -o hints.afdo")
        make_sampled()
