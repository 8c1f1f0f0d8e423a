"""The profile runtime beside clang 22's own. Both are linked with the same object files."""

import functools
import os
import re
import shutil
import statistics
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, PROFDATA, ROOT, Row, Suite, require, run_once, scratch
from pgo_programs import PROGRAMS as SUBJECTS
from pgo_programs import SOURCES

CLANG = "clang-22"
ARCHIVE = BUILD / "libprofkit_rt.a"
PROGRAMS = ROOT / "bench" / "runtime_programs"
N_FUNCTIONS = 50_000
N_CALLED = 100
N_LIBRARIES = 100
FRONT_END = "-fprofile-instr-generate"
IR = "-fprofile-generate"

Programs = Mapping[str, Path]


def compile_once(source: Path, name: str, *flags: str) -> Path:
    output = scratch("runtime") / f"{name}.o"
    if not output.exists() or output.stat().st_mtime < source.stat().st_mtime:
        subprocess.run([CLANG, "-c", *flags, source, "-o", output], check=True)
    return output


def link_one(name: str, *words: str | Path) -> Path:
    program = scratch("runtime") / name
    subprocess.run([CLANG, *words, "-Wl,--build-id", "-pthread", "-o", program], check=True)
    return program


def link(name: str, baseline: list[str | Path], instrumented: list[Path], *flags: str) -> Programs:
    inputs: dict[str, list[str | Path]] = {
        "baseline": baseline,
        "LLVM": [IR, *instrumented],
        "profkit": [IR, *instrumented, ARCHIVE],
    }
    return {runtime: link_one(f"{name}-{runtime}", *words, *flags) for runtime, words in inputs.items()}


def generate(name: str, n_functions: int, prefix: str = "") -> Path:
    source = scratch("runtime") / f"{name}.c"
    if not source.exists():
        functions = (
            f"unsigned {prefix}f{i}(unsigned x) {{ if (x & 1) return x + {i}; return x > 9 ? x - 1 : x; }}\n"
            for i in range(n_functions)
        )
        calls = "".join(f"x = {prefix}f{i}(x);" for i in range(0, n_functions, n_functions // N_CALLED))
        source.write_text("".join(functions) + f"unsigned {prefix}call_some(unsigned x) {{ {calls} return x; }}\n")
    return source


@functools.cache
def large_program(instrumentation: str, *link_flags: str, n_functions: int = N_FUNCTIONS) -> Programs:
    """Also as "no runtime": the instrumented code and its relocations alone, which no runtime can undercut."""
    source = generate(f"functions-{n_functions}", n_functions)
    driver = compile_once(PROGRAMS / "driver.c", "driver", "-O2")
    name = f"{source.stem}{instrumentation}"
    instrumented = compile_once(source, name, instrumentation)
    name += "".join(link_flags)
    return {
        **link(name, [driver, compile_once(source, source.stem)], [driver, instrumented], *link_flags),
        "no runtime": link_one(f"{name}-alone", driver, instrumented, *link_flags),
    }


@functools.cache
def program_with_libraries() -> Programs:
    """The libraries differ only in their build ids, which is enough to give each its own profile."""
    library, main = generate("library", 200, "library_"), generate("functions-200", 200)
    driver = compile_once(PROGRAMS / "driver.c", "driver", "-O2")
    programs = {}
    builds: list[tuple[str, list[str], list[Path]]] = [
        ("baseline", [], []),
        ("LLVM", [FRONT_END], []),
        ("profkit", [FRONT_END], [ARCHIVE]),
    ]
    for runtime, flags, archive in builds:
        code = compile_once(library, f"library-{runtime}", "-fPIC", *flags)
        build_id = "0123456789abcdef"
        first = scratch("runtime") / f"library-{runtime}.so"
        subprocess.run(
            [CLANG, "-shared", *flags, code, *archive, f"-Wl,--build-id=0x{build_id}", "-o", first], check=True
        )
        copies = [first.with_suffix(f".{i}.so") for i in range(N_LIBRARIES)]
        for i, copy in enumerate(copies):
            copy.write_bytes(first.read_bytes().replace(bytes.fromhex(build_id), i.to_bytes(8, "little")))
        objects = driver, compile_once(main, f"main-{runtime}", *flags)
        programs[runtime] = link_one(f"libraries-{runtime}", *flags, *objects, "-Wl,--no-as-needed", *copies, *archive)
    return programs


def pool_of(program: Path) -> Path:
    return program.with_name(program.name + ".pool")


def environment(program: Path, pattern: str = "%m") -> dict[str, str]:
    return {"LLVM_PROFILE_FILE": str(pool_of(program) / f"{pattern}.profraw")}


def take_turns(programs: Programs, rounds: int, measure: Callable[[Path], float]) -> dict[str, float]:
    """Medians. Taking turns spreads a busy moment over all the programs."""
    for program in programs.values():
        shutil.rmtree(pool_of(program), ignore_errors=True)
        pool_of(program).mkdir()
    samples = [{runtime: measure(program) for runtime, program in programs.items()} for _ in range(rounds)]
    return {runtime: statistics.median(sample[runtime] for sample in samples) for runtime in programs}


def cpu_milliseconds(*arguments: str, pattern: str = "%m") -> Callable[[Path], float]:
    return lambda program: run_once([program, *arguments], env=environment(program, pattern)).cpu_seconds * 1000


def require_calls(program: Path, expected: int) -> None:
    files = sorted(pool_of(program).iterdir())
    text = subprocess.run([PROFDATA, "merge", "--text", *files], capture_output=True, text=True, check=True).stdout
    found = re.search(r"(?m)^call_some\n(?:.*\n){5}(\d+)$", text)
    require(found is not None and int(found[1]) == expected, f"{program} did not count {expected} calls")


def ratio_above(floor: float, costs: Mapping[str, float]) -> str:
    return f"{(costs['LLVM'] - floor) / (costs['profkit'] - floor):.2f}x" if costs["profkit"] > floor else ""


def row(costs: Mapping[str, float], unit: str, goal: str, *, added: bool = True) -> Row:
    floor = costs["baseline"] if added else 0
    return {
        "measures": f"{'added ' if added else ''}{unit}",
        "baseline": f"{costs['baseline']:.2f}",
        "LLVM": f"{costs['LLVM'] - floor:.2f}",
        "profkit": f"{costs['profkit'] - floor:.2f}",
        "ratio": ratio_above(floor, costs),
        "goal": goal,
    }


def per_process(programs: Programs, goal: str, pattern: str = "%m", rounds: int = 201) -> Row:
    """The goal applies to all that profiling adds. The last two columns take the compiler's share out."""
    costs = take_turns(programs, rounds, cpu_milliseconds(pattern=pattern))
    require_calls(programs["profkit"], rounds)
    return {
        **row(costs, "CPU ms a process", goal),
        "added with no runtime": f"{costs['no runtime'] - costs['baseline']:.2f}",
        "ratio above that": ratio_above(costs["no runtime"], costs),
    }


def per_child(programs: Programs, mode: str, children: int, pattern: str = "%m", rounds: int = 5) -> Row:
    costs = take_turns(programs, rounds, cpu_milliseconds(mode, str(children), pattern=pattern))
    require_calls(programs["profkit"], 0 if mode == "exec" else rounds * children)
    return row({runtime: cost / children for runtime, cost in costs.items()}, "CPU ms a child", "1x", added=False)


def disk_use(programs: Programs, *arguments: str) -> Row:
    def kilobytes(program: Path) -> float:
        run_once([program, *arguments], env=environment(program, "%p"))
        return sum(path.stat().st_blocks for path in pool_of(program).iterdir()) / 2

    return row(take_turns(programs, 1, kilobytes), "KB on disk", "1x")


def medium_program() -> Programs:
    return large_program(FRONT_END, n_functions=5000)


@contextmanager
def writing_back(directory: Path) -> Iterator[None]:
    """Does ten times a second what the kernel does twice a minute."""
    finished = threading.Event()

    def write_back() -> None:
        while not finished.wait(0.1):
            for path in directory.iterdir():
                with path.open("rb") as file:
                    os.fdatasync(file)

    thread = threading.Thread(target=write_back)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def long_run(*, forced_write_back: bool) -> Row:
    programs, rounds, calls = large_program(FRONT_END), 5, 500_000
    plain = cpu_milliseconds("count", str(calls))

    def disturbed(program: Path) -> float:
        with writing_back(pool_of(program)):
            return plain(program)

    costs = take_turns(programs, rounds, disturbed if forced_write_back else plain)
    require_calls(programs["profkit"], rounds * calls)
    return row(costs, "CPU ms in all", "" if forced_write_back else "1x", added=False)


def value_hit(goal: str, *arguments: str) -> Row:
    source = PROGRAMS / "value_hits.c"
    without = compile_once(source, "no-values", "-O2", IR, "-mllvm", "-disable-vp")
    # LLVM's runtime gets as many nodes as it will use.
    with_values = compile_once(source, "values", "-O2", IR, "-mllvm", "-vp-counters-per-site=64")

    def nanoseconds(program: Path) -> float:
        return float(subprocess.check_output([program, *arguments], env=environment(program)))

    return row(
        take_turns(link("values", [IR, without], [with_values]), 15, nanoseconds), "ns a call", goal, added=False
    )


def with_flags(name: str) -> Row:
    """A real program, compiled for each runtime as its manual says: for profkit's, with no loop in registers."""
    subject = SUBJECTS[name]
    flags = subprocess.check_output([BUILD / "profkit", "flags"], text=True).split()
    builds: dict[str, list[str]] = {"baseline": [], "LLVM": [IR], "profkit": [IR, *flags]}
    words = [str(word) for word in (SOURCES / "driver.c", "-O2", "-I/usr/share/duktape", *subject.sources)]
    options = [word for word in words if word.startswith("-")]
    sources = [Path(word) for word in words if word not in options]
    programs = {}
    for runtime, more in builds.items():
        objects = [compile_once(source, f"{name}-{runtime}-{source.stem}", *options, *more) for source in sources]
        programs[runtime] = link_one(f"{name}-{runtime}", *objects, *more, "-lm")
    costs = take_turns(programs, 7, cpu_milliseconds("2", *map(str, subject.training)))
    return row(costs, "CPU ms in all", "1x", added=False)


WORKLOADS: dict[str, Callable[[], Row]] = {
    "rt-process": lambda: per_process(large_program(FRONT_END), "4x"),
    "rt-process-ir": lambda: per_process(large_program(IR), "4x"),
    "rt-process-ir-no-pie": lambda: per_process(large_program(IR, "-no-pie"), "4x"),
    "rt-process-new-file": lambda: per_process(large_program(FRONT_END), "1x", "%p", 31),
    "rt-process-small": lambda: per_process(large_program(FRONT_END, n_functions=200), "1x"),
    "rt-process-small-new-file": lambda: per_process(large_program(FRONT_END, n_functions=200), "1x", "%p"),
    "rt-new-file-disk": lambda: disk_use(large_program(FRONT_END)),
    "rt-fork": lambda: per_child(large_program(FRONT_END), "fork", 100),
    "rt-workers": lambda: per_child(medium_program(), "workers", 1000, rounds=3),
    "rt-exec": lambda: per_child(large_program(FRONT_END), "exec", 200, "%p"),
    "rt-exec-disk": lambda: disk_use(large_program(FRONT_END), "exec", "200"),
    "rt-libraries-fork": lambda: per_child(program_with_libraries(), "fork", 50),
    "rt-libraries-exec": lambda: per_child(program_with_libraries(), "exec", 50),
    "rt-counting": lambda: long_run(forced_write_back=False),
    "rt-write-back": lambda: long_run(forced_write_back=True),
    "rt-flags-duktape": lambda: with_flags("duktape"),
    "rt-flags-truetype": lambda: with_flags("stb-truetype"),
    "rt-value-1": lambda: value_hit("1x", "1"),
    "rt-value-64": lambda: value_hit("3x", "64"),
    "rt-value-1-threaded": lambda: value_hit("1x", "1", "threaded"),
    "rt-value-64-threaded": lambda: value_hit("1x", "64", "threaded"),
}

SUITE = Suite("The runtime, beside clang 22's", list(WORKLOADS), lambda name: WORKLOADS[name]())
