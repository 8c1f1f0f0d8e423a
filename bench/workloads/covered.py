"""The inputs of the coverage benchmarks: instrumented binaries, their raw profiles, and the merge of those.

    large   googletest's and googlemock's own tests, linked into one binary and run in 100 shards
    suite   the same tests as 20 binaries, each with its own copy of the libraries, in 5 shards each
    rust    the unit tests of the regex-syntax crate, a process for each test
    tenfold ten copies of large's mapping and profile, each with other names and paths

Each folder has bin/, merged.profdata, and `objects`, the arguments that name the binaries. All but the last have raw/.
The sources stay where Debian puts them. A few counts differ from run to run, because some tests use threads.
"""

import hashlib
import os
import shutil
import struct
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness import PROFDATA, WORK, require

from workloads.common import output_of, profdata

FOLDER = WORK / "coverage"
GOOGLETEST = Path("/usr/src/googletest")
LIBRARY = ["googletest/src/gtest-all.cc", "googlemock/src/gmock-all.cc", "googlemock/src/gmock_main.cc"]
TESTS = [
    *(f"googletest/test/gtest_{name}.cc" for name in ("unittest", "pred_impl_unittest")),
    *(
        f"googletest/test/googletest-{name}-test.cc"
        for name in ("printers", "port", "filepath", "message", "options", "test-part")
    ),
    "googletest/test/gtest_skip_test.cc",
    *(
        f"googlemock/test/gmock-{name}_test.cc"
        for name in ("actions", "more-actions", "cardinalities", "function-mocker", "internal-utils", "nice-strict")
    ),
    "googlemock/test/gmock-spec-builders_test.cc",
    *(f"googlemock/test/gmock-matchers-{name}_test.cc" for name in ("arithmetic", "comparisons", "containers", "misc")),
]
UNICODE_FEATURES = ["age", "bool", "case", "gencat", "perl", "script", "segment"]


def call(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def compiled(source: str) -> Path:
    """The object file of one of googletest's sources, built on first use."""
    target = FOLDER / "_objects" / f"{Path(source).stem}.o"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-std=c++17", "-O0", "-w", "-fprofile-instr-generate", "-fcoverage-mapping"]
        flags += [f"-I{GOOGLETEST}/{part}{sub}" for part in ("googletest", "googlemock") for sub in ("", "/include")]
        if "spec-builders" in source:  # it has a main of its own, which would clash with the library's
            flags.append("-Dmain=unused_main")
        call("clang++-22", *flags, "-c", GOOGLETEST / source, "-o", target)
    return target


def link(sources: Sequence[str], binary: Path) -> None:
    objects = [compiled(source) for source in [*sources, *LIBRARY]]
    call("clang++-22", "-fprofile-instr-generate", "-fuse-ld=lld", "-Wl,--build-id", "-pthread", *objects, "-o", binary)


def run_once(binary: Path, name: str, arguments: Sequence[str], **settings: str) -> None:
    """A failing test still leaves its profile, so only a missing profile is an error."""
    folder = binary.parent.parent
    profile = folder / "raw" / f"{name}.profraw"
    env = {**os.environ, "LLVM_PROFILE_FILE": str(profile), "TEST_TMPDIR": f"{folder}/", **settings}
    subprocess.run([str(binary), *arguments], cwd=folder, env=env, capture_output=True, timeout=120, check=False)
    require(profile.exists() and profile.stat().st_size > 0, f"no profile from {binary} {' '.join(arguments)}")


def run_shards(binary: Path, n_shards: int) -> None:
    """Death tests start further processes, and some others need a folder to themselves."""
    for shard in range(n_shards):
        arguments = ["--gtest_filter=-*Death*:*DirectoryCreation*"]
        name = f"{binary.name}-{shard:03}"
        run_once(binary, name, arguments, GTEST_TOTAL_SHARDS=str(n_shards), GTEST_SHARD_INDEX=str(shard))


def make_large(folder: Path) -> None:
    link(TESTS, folder / "bin/all_tests")
    run_shards(folder / "bin/all_tests", 100)


def make_suite(folder: Path) -> None:
    for source in TESTS:
        binary = folder / "bin" / Path(source).stem
        link([source], binary)
        run_shards(binary, 5)


def make_rust(folder: Path) -> None:
    crate = max(Path("/usr/share/cargo/registry").glob("regex-syntax-*"))
    edition = "2021" if 'edition = "2021"' in (crate / "Cargo.toml").read_text() else "2018"
    features = ["std", "unicode", *(f"unicode-{name}" for name in UNICODE_FEATURES)]
    flags = ["--test", "--edition", edition, "--crate-name", "regex_syntax", "--cap-lints", "allow", "-g"]
    flags += ["-Cinstrument-coverage", "-Ccodegen-units=1", *(f'--cfg=feature="{name}"' for name in features)]
    binary = folder / "bin/regex_syntax"
    call("rustc", *flags, crate / "src/lib.rs", "-o", binary)
    listing = output_of("env", f"LLVM_PROFILE_FILE={os.devnull}", binary, "--list", "--format=terse")
    for number, line in enumerate(listing.splitlines()):
        run_once(binary, f"{number:03}", ["--exact", line.rpartition(": ")[0]])


def uleb(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + uleb(number >> 7)


def take_uleb(data: bytes, at: int) -> tuple[int, int]:
    """The number, and the offset after it."""
    if data[at] < 0x80:
        return data[at], at + 1
    rest, end = take_uleb(data, at + 1)
    return data[at] & 0x7F | rest << 7, end


def take_packed(data: bytes, at: int) -> tuple[bytes, int]:
    """Text that follows its plain and compressed sizes, and the offset after it."""
    _, at = take_uleb(data, at)
    size, at = take_uleb(data, at)
    return zlib.decompress(data[at : at + size]), at + size


def packed(text: bytes) -> bytes:
    compressed = zlib.compress(text)
    return uleb(len(text)) + uleb(len(compressed)) + compressed


def entries(section: bytes, header_size: int, size_offset: int) -> Iterator[tuple[bytes, bytes]]:
    """The header and the content of each entry, as src/coverage/sections.c describes them."""
    at = 0
    while at < len(section):
        end = at + header_size + struct.unpack_from("<I", section, at + size_offset)[0]
        yield section[at : at + header_size], section[at + header_size : end]
        at = end + -end % 8


def renamed_sections(sections: dict[str, bytes], prefix: bytes) -> dict[str, bytes]:
    """Every name and path gets the prefix."""
    new_hashes = {}
    pieces: dict[str, list[bytes]] = {name: [] for name in sections}

    def note(old: bytes, new: bytes) -> bytes:
        new_hashes[hashlib.md5(old).digest()[:8]] = hashlib.md5(new).digest()[:8]
        return new

    at = 0
    while at < len(sections["__llvm_prf_names"]):
        names, at = take_packed(sections["__llvm_prf_names"], at)
        pieces["__llvm_prf_names"].append(packed(b"\1".join(note(n, prefix + n) for n in names.split(b"\1"))))
    for header, table in entries(sections["__llvm_covmap"], 16, 4):
        n_paths, at = take_uleb(table, 0)
        paths, at, moved = take_packed(table, at)[0], 0, b""
        while at < len(paths):
            size, at = take_uleb(paths, at)
            moved += uleb(len(prefix) + size) + prefix + paths[at : at + size]
            at += size
        new_table = note(table, uleb(n_paths) + packed(moved))
        entry = header[:4] + struct.pack("<I", len(new_table)) + header[8:] + new_table
        pieces["__llvm_covmap"].append(entry + bytes(-len(entry) % 8))
    for header, content in entries(sections["__llvm_covfun"], 28, 8):
        entry = new_hashes[header[:8]] + header[8:20] + new_hashes[header[20:]] + content
        pieces["__llvm_covfun"].append(entry + bytes(-len(entry) % 8))
    return {name: b"".join(parts) for name, parts in pieces.items()}


def make_tenfold(folder: Path) -> None:
    large, scratch = covered_workload("large"), folder / "raw"
    sections = {}
    for name in ("__llvm_covmap", "__llvm_covfun", "__llvm_prf_names"):
        call("llvm-objcopy-22", f"--dump-section={name}={scratch / name}", large / "bin/all_tests", os.devnull)
        sections[name] = (scratch / name).read_bytes()
    records = output_of(PROFDATA, "merge", "--text", large / "merged.profdata", "-o", "-").strip().split("\n\n")
    with (scratch / "profile").open("w") as profile:
        for copy in range(10):
            for name, data in renamed_sections(sections, f"/{copy}".encode()).items():
                (scratch / name).write_bytes(data)
            directives = (f'.section {name}\n.balign 8\n.incbin "{scratch / name}"\n' for name in sections)
            (scratch / "copy.s").write_text("".join(directives))
            call("clang-22", "-c", scratch / "copy.s", "-o", folder / f"bin/{copy}.o")
            profile.writelines(f"/{copy}{record}\n\n" for record in records)
    profdata("merge", scratch / "profile", "-o", folder / "merged.profdata")
    shutil.rmtree(scratch)


MAKERS: dict[str, Callable[[Path], None]] = {
    "large": make_large,
    "suite": make_suite,
    "rust": make_rust,
    "tenfold": make_tenfold,
}


def covered_workload(name: str) -> Path:
    """Its folder, which is made on first use and then kept."""
    folder = FOLDER / name
    if not (folder / "objects").exists():
        print(f"making the inputs of coverage's {name}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        for part in ("bin", "raw"):
            (folder / part).mkdir(parents=True)
        MAKERS[name](folder)
        if (folder / "raw").exists():
            profdata("merge", "-sparse", *sorted((folder / "raw").iterdir()), "-o", folder / "merged.profdata")
        binaries = sorted(f"bin/{binary.name}" for binary in (folder / "bin").iterdir())
        (folder / "objects").write_text(" -object ".join(binaries) + "\n")
    return folder
