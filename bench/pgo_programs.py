"""Real programs for the benchmarks of PGO, and their builds.

Each is a library that Debian ships as source, behind a small driver from bench/sampling/. It is trained on one input
and measured on another. Whatever is made here is kept under a digest of all that went into it.
"""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import ROOT, require, scratch
from pgo_inputs import documents

SOURCES = ROOT / "bench" / "sampling"
FONTS = Path("/usr/share/fonts/truetype/dejavu")
CRATES = Path("/usr/share/cargo/registry")
LUA = next(CRATES.glob("lua52-sys-*"), CRATES / "lua52-sys") / "lua" / "src"
SQLITE = scratch("pgo") / "sources" / "sqlite3"
NEWEST_GCC = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "profkit" / "gcc-16" / "bin"

Words = Sequence[str | Path]

# For C and for C++.
COMPILERS = {
    "clang": ("clang-22", "clang++-22"),
    "gcc-12": ("gcc-12", "g++-12"),
    "gcc-16": (f"{NEWEST_GCC}/x86_64-conda-linux-gnu-gcc", f"{NEWEST_GCC}/x86_64-conda-linux-gnu-g++"),
    "rustc": ("rustc", "rustc"),
}


@dataclass(frozen=True)
class Program:
    sources: Words  # the driver first, and then flags and other files; for Rust, the crates in order
    training: Words
    measured: Words

    @property
    def language(self) -> str:
        return Path(self.sources[0]).suffix[1:]


def stb(driver: str, *libraries: str) -> Words:
    return [SOURCES / driver, *(f"-D{library.upper()}_IMPLEMENTATION" for library in libraries)]


def scripts(suffix: str) -> tuple[Words, Words]:
    return [SOURCES / f"train.{suffix}"], [SOURCES / f"measure.{suffix}"]


LUA_LIBRARY = sorted(path for path in LUA.glob("*.c") if path.stem not in ("lua", "luac"))

# Lua seeds its hashes with the time and with addresses, which moves its count of instructions by 1%.
FIXED_SEED = "-Dluai_makeseed()=0; return 0"

PROGRAMS = {
    "lua": Program([SOURCES / "run_lua.c", FIXED_SEED, f"-I{LUA}", *LUA_LIBRARY], *scripts("lua")),
    "stb-image": Program(stb("decode_image.c", "stb_image"), ["1.png", "1.jpg"], ["2.png", "2.jpg"]),
    "nlohmann-json": Program([SOURCES / "rewrite_json.cpp"], ["1.json"], ["2.json"]),
    "roxmltree": Program([SOURCES / "read_xml.rs", "xmlparser", "roxmltree"], ["1.xml"], ["2.xml"]),
    "duktape": Program(
        [SOURCES / "run_script.c", "-I/usr/share/duktape", "/usr/share/duktape/duktape.c"], *scripts("js")
    ),
    "cpptoml": Program([SOURCES / "read_toml.cpp"], ["1.toml"], ["2.toml"]),
    "json-rust": Program([SOURCES / "rewrite_json.rs", "json"], ["1.json"], ["2.json"]),
    "sqlite": Program([SOURCES / "run_sql.c", f"-I{SQLITE}", SQLITE / "sqlite3.c"], *scripts("sql")),
    "stb-truetype": Program(
        stb("draw_font.c", "stb_truetype"), [FONTS / "DejaVuSerif.ttf"], [FONTS / "DejaVuSans-Bold.ttf"]
    ),
}


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """By default among the inputs. Fails with what the command said."""
    result = subprocess.run(command, cwd=cwd or inputs(), capture_output=True, text=True, check=False)
    require(result.returncode == 0, f"{command[0]} gave {result.returncode}: {result.stderr[-2000:]}")
    return result.stdout


def digest(*parts: object) -> str:
    """Of the contents of those that are files, and of the text of the others."""
    pieces = [part.read_bytes() if isinstance(part, Path) else repr(part).encode() for part in parts]
    return hashlib.sha256(b"".join(hashlib.sha256(piece).digest() for piece in pieces)).hexdigest()[:16]


def cached(name: str, key: str, make: Callable[[Path], object]) -> Path:
    """`make` writes a file or directory at the path that it is given."""
    path = scratch("pgo") / key / name
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=scratch("pgo")) as directory:
            make(Path(directory) / name)
            (Path(directory) / name).replace(path)
    return path


def make_inputs(directory: Path) -> None:
    directory.mkdir()
    run("gcc", "-O2", *stb("make_picture.c", "stb_image_write", "stb_perlin"), "-lm", "-o", "paint", cwd=directory)
    for seed in 1, 2:
        run("./paint", str(seed), f"{seed}.png", f"{seed}.jpg", cwd=directory)
        for name, text in documents(seed).items():
            (directory / name).write_text(text, encoding="utf-8")


@cache
def inputs() -> Path:
    return cached("inputs", digest(SOURCES / "make_picture.c", ROOT / "bench" / "pgo_inputs.py"), make_inputs)


@cache
def compiler_version(compiler: str) -> str:
    return run(COMPILERS[compiler][0], "--version")


def make_sqlite() -> None:
    """Debian has its source only as a source package, from which SQLite's own build makes one C file."""
    run(ROOT / "cmake" / "ports" / "fetch-sources.sh", SQLITE.parent, SQLITE.name)
    run("./configure", "--disable-tcl", cwd=SQLITE)
    run("make", "sqlite3.c", cwd=SQLITE)


@cache
def workshop(name: str) -> Path:
    """Profiles name files by their paths, so all builds of a program are made from one copy of its drivers."""
    program = PROGRAMS[name]
    if name == "sqlite" and not (SQLITE / "sqlite3.c").exists():
        make_sqlite()
    drivers = [Path(program.sources[0]), *sorted(SOURCES.glob("driver.*"))]

    def copy_drivers(directory: Path) -> None:
        directory.mkdir()
        for driver in drivers:
            shutil.copy(driver, directory)

    return cached(name, digest(*drivers, *program.sources[1:]), copy_drivers)


def rust_commands(program: Program, flags: Words) -> list[Words]:
    rustc: Words = ["rustc", "-Copt-level=3", "--edition=2018", "--cap-lints=allow", "-L.", *flags]
    commands: list[Words] = []
    known: list[str] = []
    for crate in map(str, program.sources[1:]):
        source = max(CRATES.glob(f"{crate}-[0-9]*")) / "src" / "lib.rs"
        commands.append([*rustc, '--cfg=feature="std"', "--crate-type=lib", f"--crate-name={crate}", source, *known])
        known = [*known, f"--extern={crate}"]
    return [*commands, [*rustc, Path(program.sources[0]).name, *known, "-o", "program"]]


def build_commands(name: str, compiler: str, flags: Words) -> list[Words]:
    """They make `program` in the workshop."""
    program = PROGRAMS[name]
    if program.language == "rs":
        return rust_commands(program, flags)
    command: Words = [COMPILERS[compiler][0]]
    if program.language == "cpp":
        command = [COMPILERS[compiler][1], "-xc++"]
    if compiler == "gcc-16":  # it has a root of its own
        command = [*command, "-idirafter", "/usr/include"]
    sources = ["driver.c", Path(program.sources[0]).name, *program.sources[1:]]
    return [[*command, "-O2", *flags, *sources, "-lm", "-o", "program"]]


def build(name: str, compiler: str, *flags: str, profile: Path | None = None) -> Path:
    """A flag may have {} for the profile."""

    def compile_all(output: Path) -> None:
        for command in build_commands(name, compiler, [flag.format(profile) for flag in flags]):
            run("env", "RUSTC_BOOTSTRAP=1", *command, cwd=workshop(name))  # for rustc's -Z flags
        (workshop(name) / "program").replace(output)

    profile_files = [profile]
    if profile and profile.is_dir():
        profile_files = [*sorted(profile.iterdir())]
    key = digest(str(workshop(name)), compiler_version(compiler), flags, *profile_files)
    return cached("program", key, compile_all)
