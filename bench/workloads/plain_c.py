"""Raw profiles of optimised plain C, where names are short and counters many. They come from real runs."""

import os
import random
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import ROOT, Command

from workloads.common import Makers, merge_of

SOURCES = ROOT / "bench" / "sampling"
FONTS = Path("/usr/share/fonts/truetype/dejavu")
N_SCRIPT_RUNS = 2000
N_SMALL_FILES = 100_000

# Each is the body of a loop over i, and takes the interpreter into another part of its library.
STATEMENTS = [
    "list.push(i * 7 % 31); list.sort();",
    "text += String.fromCharCode(97 + i % 26).toUpperCase();",
    "table['k' + i % 17] = JSON.parse(JSON.stringify({n: i, list: [i, null]}));",
    "text = ('a' + i + ' b').replace(/(\\w)(\\d+)/g, '$2$1');",
    "sum += Math.sqrt(i) + parseFloat((i / 7).toFixed(3));",
    "try { null.x; } catch (e) { text = e.message; }",
    "sum += new Date(i * 1e9).toISOString().length;",
    "sum += [i, 2, 3].map(function (n) { return n * i; }).join().length;",
    "sum += new Uint8Array(i % 50 + 1).length + encodeURIComponent('a b' + i).length;",
    "sum += eval('1 + ' + i) + Object.keys(table).length;",
]


def build(directory: Path, *sources: str | Path) -> Path:
    program = directory / "program"
    command: Command = ["clang-22", "-O2", "-fprofile-generate", SOURCES / "driver.c", *sources, "-lm", "-o", program]
    subprocess.run(command, check=True)
    return program


def profile_of(program: Path, arguments: Sequence[str | Path]) -> bytes:
    raw = program.with_name("run")
    environment = {**os.environ, "LLVM_PROFILE_FILE": str(raw)}
    subprocess.run([program, *arguments], env=environment, stdout=subprocess.DEVNULL, check=True)
    return raw.read_bytes()


def script_runs(directory: Path) -> Iterator[bytes]:
    program = build(directory, SOURCES / "run_script.c", "/usr/share/duktape/duktape.c")
    script, chance = directory / "script.js", random.Random(1)
    for _ in range(N_SCRIPT_RUNS):
        loops = [f"for (i = 0; i < {chance.randint(1, 40)}; i++) {{ {body} }}" for body in chance.sample(STATEMENTS, 4)]
        script.write_text("\n".join(["var i, list = [], text = '', table = {}, sum = 0;", *loops, "1;"]))
        yield profile_of(program, ["1", script])


def font_runs(directory: Path) -> Iterator[bytes]:
    """Copies of a few runs, as making so many would take hours."""
    program = build(directory, SOURCES / "draw_font.c", "-DSTB_TRUETYPE_IMPLEMENTATION")
    fonts = [FONTS / "DejaVuSerif.ttf", FONTS / "DejaVuSans-Bold.ttf"]
    runs = [profile_of(program, [str(rounds), font]) for font in fonts for rounds in range(1, 6)]
    for index in range(N_SMALL_FILES):
        yield runs[index % len(runs)]


def merge_of_runs(directory: Path, runs: Iterator[bytes]) -> str:
    files = []
    for index, profile in enumerate(runs):
        files.append(directory / f"{index:06}.profraw")
        files[-1].write_bytes(profile)
    return merge_of(directory, files)


WORKLOADS: Makers = {
    "plain-c": lambda directory: merge_of_runs(directory, script_runs(directory)),
    "small-files": lambda directory: merge_of_runs(directory, font_runs(directory)),
}
