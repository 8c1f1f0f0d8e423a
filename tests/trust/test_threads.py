"""Every parallel loop runs under ThreadSanitizer, and gives the serial result."""

import contextlib
import os
import pty
import random
import re
import subprocess
from pathlib import Path

from raw_profiles import IR, Function, raw_profile
from sample.profiles import as_text, random_profile
from support import BUILD, ROOT, run

THREADS = ROOT / "build-threads/tests/trust/threads"
COMMANDS = [
    "merge raw -o out/indexed",
    "merge raw instr/ir.profraw out/indexed instr/ir.proftext runs --text -o out/text",
    "merge -f long-list -o out/result",
    "merge long-names -o out/result",
    "merge raw cut --failure-mode=all --itanium-remapping-file=rules runs -o out/result",
    "merge debug-info.profraw debug-info.profraw debug-info.profraw --debug-info=debug-info -o out/result",
    "merge heap.raw heap.yaml heap.profdata mixed.profdata heap.raw --profiled-binary=heap -o out/result",
    "order traces -o out/result",
    "merge flat-1 flat-2 flat-1 --compress-all-sections --prof-sym-list=symbols -o out/packed",
    "merge flat-2 out/packed --use-md5 -o out/md5",
    "merge out/packed --text -o out/result",
    "merge out/packed out/packed --text -o out/result",
    "merge out/md5 out/md5 -o out/result",
    "merge flat-1 flat-2 --normalize --subtract=out/md5 -o out/result",
    "merge context-1 context-2 -o out/contexts",
    "merge out/contexts context-1 --text -o out/result",
    "merge out/packed flat-1 sample/gcov-2.afdo cut out/md5 hints hints out/packed --failure-mode=all -o out/result",
    "merge out/contexts out/contexts sample/context-13.extbinary out/contexts --failure-mode=all -o out/result",
    "merge callers --convert-sample-profile-layout=flat -o out/result",
    "gen --binary=c --perfscript=c.stacks -o out/result",
    "match c.afdo --old-binary=c --binary=c-split -o out/result",
    "report flat-1 flat-2 -o out/report.html",
    "cov show many-1 -object=many-2 -instr-profile=many.profraw -exclusion-comments -format=html -o out/pages",
    "cov export many-1 -object=many-2 -instr-profile=many.profraw",
    "merge many.profraw -o out/many",
    "cov export many-1 -object=many-2 -instr-profile=out/many -format=lcov",
    "merge heap.raw heap.raw cut heap.raw heap.raw --profiled-binary=heap --failure-mode=all -o out/result",
    "show long.yaml",
]


def make_large_inputs():
    """Just large enough to be shared out."""
    rng = random.Random(1)
    Path("raw").mkdir()
    for n in range(3):
        functions = [Function(f"f{i}", 1, [i, n], calls=[[(i, 3)]] * (i % 50 == 0)) for i in range(n * 100, 4500)]
        for copy in range(3):
            Path(f"raw/{copy}-{n}").write_bytes(raw_profile(functions, flags=IR, base=0x10000 * (copy + 1)))
    Path("long-names").write_bytes(raw_profile([Function(f"{rng.getrandbits(400):x}", 1, [1]) for _ in range(1000)]))
    Path("long-list").write_text("runs/1\n" * 300)
    Path("cut").write_bytes(Path("raw/0-0").read_bytes()[:-8])
    for seed in (1, 2):
        functions = [f"{rng.getrandbits(160):x}:{n}:1\n 1: 2 g{n}:1\n 2: h:1\n  1: {n}\n" for n in range(5000)]
        Path(f"flat-{seed}").write_text("".join(functions) + as_text(random_profile(seed, 200)))
        Path(f"context-{seed}").write_text(as_text(random_profile(seed, 1500, contexts=True), contexts=True))
    Path("hints").write_text("".join(f"{'h' * 99}{n}:1:1\n 1: 1 __prefetch_nta_0:64\n" for n in range(3000)))
    Path("callers").write_text("".join(f"[f{n}:1 @ g{n % 4}]:9:1\n {n}: 9\n" for n in rng.sample(range(3000), 3000)))
    Path("symbols").write_text("".join(f"{rng.getrandbits(160):x}\n" for _ in range(5000)))
    for number in (1, 2):
        functions = "".join(f"int f{number}_{n}(int x) {{ return x > {n} ? 1 : 2; }}\n" for n in range(1100))
        functions += f"#define STEP(n) if (x > n) x--\nvoid steps(int x) {{ {'STEP(1); ' * 100} }}\n"
        Path(f"many-{number}.c").write_text(f"{functions}int main(void) {{ return f{number}_0(0) - 2; }}\n")
        run("clang-22", "-fprofile-instr-generate", "-fcoverage-mapping", f"many-{number}.c", "-o", f"many-{number}")
    frame = "          - {{ Function: 0x10, LineOffset: {}, Column: 2, IsInlineFrame: false }}\n".format
    allocations = "".join(
        f"      - Callstack:\n{frame(n % 7)}{frame(n)}        MemInfoBlock:\n          AllocCount: {n}\n"
        for n in range(4000)
    )
    Path("long.yaml").write_text(f"---\nHeapProfileRecords:\n  - GUID: 0x10\n    AllocSites:\n{allocations}")
    run("./many-1", env={"LLVM_PROFILE_FILE": "many.profraw"})
    names = [f"f{n}" for n in range(1200)]
    traces = "".join(f"1\n{','.join(rng.sample(names, len(names)))},\n" for _ in range(3))
    Path("traces").write_text(f":ir\n:temporal_prof_traces\n3\n3\n{traces}" + "".join(f"{n}\n1\n1\n1\n" for n in names))


def loops_in_the_source():
    return {
        f"{path.relative_to(ROOT)}:{number}"
        for path in (ROOT / "src").rglob("*.c")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if re.search(r"\bpk_parallel_\w+\(", line) and path.name != "parallel.c"
    }


def outputs():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def test_every_parallel_loop_is_free_of_races(inputs):
    make_large_inputs()
    loops_run = set()
    for command in COMMANDS:
        serial = run(BUILD / "profkit", *command.split(), "-j", 1)
        expected = serial.err, serial.out, outputs()
        result = run(THREADS, *command.split(), "-j", 3, env={"TSAN_OPTIONS": "halt_on_error=1"})
        loops_run |= set(re.findall(r"parallel loop at .*\b(src/.*)", result.err))
        assert (re.sub(r"parallel loop at .*\n", "", result.err), result.out, outputs()) == expected, command
    assert loops_run == loops_in_the_source(), "add a command that runs each new loop on several threads"


def test_the_only_other_threads_are_the_progress_lines_and_the_build_tracers():
    sources = [path for path in (ROOT / "src").rglob("*.c") if ROOT / "src" / "os" not in path.parents]
    starters = {path.name for path in sources if re.search(r"(pthread_create|pk_os_thread_start)\(", path.read_text())}
    assert starters == {"parallel.c", "progress.c", "intercept.c"}


def test_the_progress_line_is_free_of_races(inputs):
    """The merge waits for a pipe until the line is drawn. Then its workers count inputs, and warn of a bad one."""
    os.mkfifo("slow")
    reader, terminal = pty.openpty()
    command = [THREADS, "merge", "-j", "3", "--failure-mode=all", "runs", "slow", "c", "runs", "-o", "result"]
    with subprocess.Popen(command, stderr=terminal, env={"TERM": "xterm"}) as process, open(reader, "rb", 0) as screen:
        os.close(terminal)
        shown = b""
        while b" inputs (" not in shown:
            shown += screen.read(4096)
        Path("slow").write_bytes(Path("runs/1").read_bytes())
        with contextlib.suppress(OSError):  # a terminal has no other end of file
            while more := screen.read(4096):
                shown += more
    assert process.returncode == 0 and b"warning" in shown, shown.decode()
