"""Workloads of instrumentation profiles, from C++ and Rust."""

import functools
import shutil
from pathlib import Path

from workloads.common import Makers, chance_for, common_directory, merge_of, profdata, real_symbols
from workloads.raw_run import RawRun
from workloads.seeds import seed_runs

N_BIG_FUNCTIONS = 400_000


@functools.cache
def programs(prefix: str) -> list[list[RawRun]]:
    return [[RawRun(path.read_bytes()) for path in runs] for runs in seed_runs(prefix)]


def raw_files(directory: Path, prefix: str, count: int, label: str = "") -> list[Path]:
    chance = chance_for(directory.name + label)
    files = [directory / f"{index:05}.profraw" for index in range(count)]
    for file in files:
        run, other = chance.sample(chance.choice(programs(prefix)), 2)
        file.write_bytes(run.derive(chance, other))
    return files


def merged_files(directory: Path, count: int, *flags: str) -> list[Path]:
    files = [directory / f"{index:03}.profdata" for index in range(count)]
    for index, file in enumerate(files):
        runs = raw_files(directory, "ir", 2, str(index))
        profdata("merge", "-j", "1", *flags, *runs, "-o", file)
        for run in runs:
            run.unlink()
    return files


def startup(directory: Path) -> str:
    shutil.copy(seed_runs("tiny")[0][0], directory / "tiny.profraw")
    return "merge tiny.profraw -o out"


def big_function_name(index: int) -> str:
    """There are fewer real names than functions, so the later ones are static functions of made-up files."""
    copy, symbol = divmod(index, len(real_symbols()))
    file = f"lib/part{copy}/file{symbol // 40}.cpp;" if copy else ""
    return file + real_symbols()[symbol]


@functools.cache
def big_profile() -> str:
    """An IR profile of a browser's size, with heavy-tailed counts. Returns its path from a workload's directory."""
    chance = chance_for("big")
    text = common_directory() / "big.proftext"
    with text.open("w") as out:
        out.write(":ir\n")
        for index in range(N_BIG_FUNCTIONS):
            n_counters = min(2000, int(chance.lognormvariate(1, 1.3)) + 1)
            heat = int(chance.paretovariate(0.3)) % 10**12 if chance.random() < 0.4 else 0
            counters = "\n".join(str(int(heat * chance.random() ** 4)) if heat else "0" for _ in range(n_counters))
            out.write(f"{big_function_name(index)}\n{chance.getrandbits(60)}\n{n_counters}\n{counters}\n\n")
    profdata("merge", text, "-o", text.with_suffix(".profdata"))
    text.unlink()
    return "../_common/big.profdata"


def lookup(_: Path) -> str:
    wanted = big_function_name(N_BIG_FUNCTIONS // 2).split(";")[-1]
    return f"show --counts --function={wanted} {big_profile()}"


WORKLOADS: Makers = {
    "test-suite": lambda directory: merge_of(directory, raw_files(directory, "cov", 500), "-sparse"),
    "multi-binary": lambda directory: merge_of(directory, raw_files(directory, "multi", 100), "-sparse"),
    "rust-tests": lambda directory: merge_of(directory, raw_files(directory, "rust", 1000), "-sparse"),
    "pgo": lambda directory: merge_of(directory, raw_files(directory, "ir", 100)),
    "one-raw": lambda directory: merge_of(directory, raw_files(directory, "ir", 1)),
    "shards": lambda directory: merge_of(directory, merged_files(directory, 20)),
    "two-texts": lambda directory: merge_of(directory, merged_files(directory, 2, "--text")),
    "overlap": lambda directory: "overlap " + " ".join(file.name for file in merged_files(directory, 2)),
    "startup": startup,
    "lookup": lookup,
    "show-all": lambda _: f"show --all-functions --counts {big_profile()}",
}
