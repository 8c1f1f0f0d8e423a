"""Input past a limit of docs/limits.md is refused quickly, in little memory."""

import os
import re
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from perf import recordings
from raw_profiles import Function, padded, raw_profile, uleb
from sample.profiles import NAMES_SECTION, SAMPLES, section
from support import BUILD, run
from trust.capped import capped

GIB = 1 << 30
FRAME = "          - { Function: 0x1, LineOffset: 1, Column: 2, IsInlineFrame: false }\n"
HEAP_RECORD = "---\nHeapProfileRecords:\n  - GUID: 0x1\n"


def assert_refused(command, message, **caps):
    status, err = capped(command, **caps)
    assert status == 1 and message in err, (status, err[-1000:])
    assert not Path("result").exists()


def zlib_bomb():
    """1 GiB of zeros in 1 MiB."""
    compressor = zlib.compressobj(9, wbits=-15)
    block = compressor.compress(bytes(1 << 20)) + compressor.flush(zlib.Z_FULL_FLUSH)
    return b"\x78\xda" + block * 1024 + compressor.flush() + struct.pack(">HH", GIB % 65521, 1)


def zstd_bomb(unit):
    """1 GiB, as 256 frames."""
    return run("zstd", "-c", stdin=unit * ((4 << 20) // len(unit))).stdout * 256


def with_word(data, offset, number):
    return data[:offset] + struct.pack("<Q", number) + data[offset + 8 :]


def raw_with_names(plain_size, packed):
    raw = raw_profile([Function("f", 1, [1])])
    names = uleb(plain_size) + uleb(len(packed)) + packed
    return with_word(raw[:-16], 72, len(names)) + padded(names)


def extbinary_with_names(packed):
    data = (SAMPLES / "flat-22.extbinary").read_bytes()
    row, names = section(data, NAMES_SECTION)[2], uleb(GIB) + uleb(len(packed)) + packed
    return data[: row + 8] + struct.pack("<3Q", 1, len(data), len(names)) + data[row + 32 :] + names


def endless_inlinees(flag):
    Path("f.txt").write_text("f:0:0\n")
    data = run(BUILD / "profkit", "merge", "f.txt", flag).stdout
    if flag == "--binary":
        return data[:-4] + bytes([0, 0, 0, 1, 1, 0]) * 200000
    return data[: data.rindex(b"\0\0\0\xae") - 12] + struct.pack("<4I", 1, 0, 1, 0) * 200000


def with_many_cutoffs():
    magic_and_version = (SAMPLES / "flat-22.binary").read_bytes()[:10]
    return magic_and_version + bytes(5) + uleb(1000) + bytes(4000)


def dependent_rules():
    """Pointers to a5 and to b5 are the same only once the later rule has joined a5 and b5, and so on."""
    rules = [f"type P4a{n:03} 4a{n + 1:03}\ntype P4b{n:03} 4b{n + 1:03}\n" for n in range(500)]
    return "".join(reversed(rules)) + "type 4a000 4b000\n"


def compressed_recording():
    packed = zstd_bomb(recordings.record(70, bytes(4088)))
    pieces = (recordings.record(81, packed[at : at + 60000]) for at in range(0, len(packed), 60000))
    return recordings.file_form(*pieces)


def scattered_recording():
    return recordings.file_form(*(recordings.mapping(1, n << 16, "/bin/c") for n in range(20000, 0, -1)))


INFLATION = "the limit is 256 times as many, or 256 MiB"
NESTING = "calls are nested more than 1024 deep"
GEN = "gen --binary=c"
FILES = {
    "inlining in text": (lambda: "f:1:1\n" + "".join(" " * n + "1: f:1\n" for n in range(1, 3000)), "merge", NESTING),
    "inlining in binary": (lambda: endless_inlinees("--binary"), "merge", NESTING),
    "inlining for gcc": (lambda: endless_inlinees("--gcc"), "merge", NESTING),
    "context": (lambda: "[" + "f:1 @ " * 10**6 + "f]:1:1\n", "merge --sample", NESTING),
    "context of a hint": (lambda: "f:1 @ " * 10**6 + "f 1 t0 8\n", "prefetch --from", NESTING),
    "unsymbolized context": (
        lambda: "[" + "f:1 @ " * 10**6 + "f]\n 0\n 0\n",
        f"{GEN} --unsymbolized-profile",
        "more than 1023 frames",
    ),
    "line number": (lambda: "f:1:1\n 65536: 1\n", "merge", "below 65536"),
    "sections": (lambda: with_word((SAMPLES / "flat-22.extbinary").read_bytes(), 10, 2**60), "merge", "limit is 1024"),
    "mangling": (lambda: f"type {'P' * 10**6}i i\n", "merge c.afdo --itanium-remapping-file", "more than 1024 deep"),
    "rules that depend on later ones": (
        dependent_rules,
        "merge c.afdo --itanium-remapping-file",
        "more than 100 deep",
    ),
    "cutoffs": (with_many_cutoffs, "merge", "the limit is 128"),
    "names for each byte": (lambda: raw_profile([Function("f" + "\1g" * 10**7, 1, [1])]), "merge", "so many different"),
    "sum of a recording": (lambda: f"1\n1-2:{2**60}\n0\n", f"{GEN} --unsymbolized-profile", "more than 2^52"),
    "heap stack": (lambda: f"{HEAP_RECORD}    CallSites:\n      - Frames:\n{FRAME * 50000}", "merge", "16384 frames"),
    "YAML lists": (lambda: HEAP_RECORD + "    CallSites: " + "[" * 10**7, "merge", "line 4: expected"),
    "YAML mappings": (lambda: "---\n" + "{" * 10**7, "merge", "line 2: expected"),
    "YAML aliases": (lambda: HEAP_RECORD + "    CallSites: &a []\n    AllocSites: *a\n", "merge", "aliases"),
    "YAML tags": (lambda: "---\n...\n" + "".join(f"%TAG !a{n}! b\n" for n in range(10**5)), "merge", "%TAG"),
    "zlib in raw names": (lambda: raw_with_names(GIB, zlib_bomb()), "merge", INFLATION),
    "size of raw names": (lambda: raw_with_names(3 * GIB, bytes(16 << 20)), "merge", "the limit is 2 GiB"),
    "zlib in a sample profile": (lambda: extbinary_with_names(zlib_bomb()), "merge", INFLATION),
    "zstd in a recording": (compressed_recording, f"{GEN} --perfdata", "the limit is 8192 times as many"),
    "places of a binary": (scattered_recording, f"{GEN} --perfdata", "in more than 1024 places"),
    "line of perf script": (lambda: " 1" * (9 << 20), f"{GEN} --perfscript", "a line of over 16 MiB"),
    "counters in text": (lambda: "f\n1\n4000000000\n1\n", "merge", "truncated"),
    "value sites in text": (lambda: "f\n1\n1\n1\n1\n0\n4000000000\n", "merge", "truncated"),
    "traces in text": (lambda: ":temporal_prof_traces\n4000000000\n4000000000\n", "merge", "truncated"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit(inputs, name):
    make, command, message = FILES[name]
    content = make()
    Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
    assert_refused(f"{command} input", message)


@pytest.mark.parametrize(("method", "bomb"), [(1, zlib_bomb), (2, lambda: zstd_bomb(b"\0"))], ids=["zlib", "zstd"])
def test_debug_information_that_inflates_too_much(inputs, method, bomb):
    program, content = Path("zstd/c").read_bytes(), struct.pack("<IIQQ", method, 0, GIB, 1) + bomb()
    index = int(re.search(r"(\d+)\] \.debug_info", run("llvm-readelf-22", "-SW", "zstd/c").out)[1])
    header = struct.unpack_from("<Q", program, 40)[0] + 64 * index
    Path("bomb").write_bytes(
        with_word(with_word(program, header + 24, len(program)), header + 32, len(content)) + content
    )
    assert_refused("annotate c.afdo --binary=bomb", INFLATION)


def test_probes_inlined_too_deep(inputs):
    Path("section").write_bytes((struct.pack("<Q", 1) + bytes([0, 1, 1])) * 200000)
    run("llvm-objcopy-22", "--update-section=.pseudo_probe=section", "c-probes", "deep")
    Path("script").write_text(Path("c-probes.script").read_text().replace("/bin/c-probes", "/bin/deep"))
    assert_refused("gen --binary=deep --perfscript=script", "inlined more than 1000 deep")


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        (bytes([1, 2, 2, 1, 2, 1, 1, 1, 1]), "a count is defined by itself"),
        (bytes([0, 1, 1, 1, 1]) + uleb(2**31) + b"\1", "goes past line 16,777,216"),
    ],
    ids=["expression", "line"],
)
def test_a_coverage_map_past_a_limit(inputs, regions, message):
    """The first function gets a map of one file, with these expressions and regions."""
    run("llvm-objcopy-22", "--dump-section=__llvm_covfun=section", "covered", "copy")
    header, content = Path("section").read_bytes()[:28], b"\1\1" + regions
    Path("section").write_bytes(padded(header[:8] + struct.pack("<I", len(content)) + header[12:] + content))
    run("llvm-objcopy-22", "--update-section=__llvm_covfun=section", "covered", "program")
    assert_refused("annotate covered.profraw --binary=program", message)


def test_code_that_is_spread_too_far():
    Path("far.s").write_text('.globl _start\n_start: ret\n.section .far,"ax"\nret\n')
    flags = ["-g", "-nostdlib", "-static", "-fuse-ld=lld-22", "-Wl,-Ttext=0x400000,--section-start=.far=0x200000000"]
    run("clang-22", *flags, "far.s", "-o", "far")
    assert_refused("gen --binary=far --show-disassembly-only", "more than 4 GiB of addresses")


def test_code_inlined_too_deep():
    callers = "".join(f"INLINE void f{n}(void) {{ f{n - 1}(); }}\n" for n in range(1, 1030))
    Path("deep.c").write_text(
        "#define INLINE static inline __attribute__((always_inline))\nvolatile int sink;\n"
        f"INLINE void f0(void) {{ sink++; }}\n{callers}int main(void) {{ f1029(); }}\n"
    )
    run("clang-22", "-O1", "-gmlt", "deep.c", "-o", "deep")
    assert_refused("gen --binary=deep --show-disassembly-only --show-source-locations", "inlined more than 1024 deep")


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("instr/vtable.profraw", "merge"),
        ("instr/vtable.profdata", "merge"),
        ("heap.raw", "merge --profiled-binary=heap"),
        ("mixed.profdata", "merge --memprof-version=4"),
        ("sample/flat-22.extbinary", "merge"),
        ("sample/gcov-2.afdo", "merge"),
        ("c.data", f"{GEN} --perfdata"),
        ("c", "annotate c.afdo --binary"),
    ],
)
def test_a_huge_number_in_any_word_of_a_header_is_never_allocated(inputs, name, command):
    data = Path(name).read_bytes()
    start = 18 if name.endswith(".extbinary") else 8
    for offset in range(start, start + 128, 8):
        for number in (2**31 - 1, 2**61 + 1):
            Path("input").write_bytes(with_word(data, offset, number))
            status, err = capped(f"{command} input")
            assert status in (0, 1) and "out of memory" not in err, (offset, number, status, err)


@pytest.mark.parametrize(
    ("n_levels", "n_names", "message"), [(17, 1, "nest more than 16 deep"), (15, 10, "more than 10000 response files")]
)
def test_response_files_that_nest_or_multiply(n_levels, n_names, message):
    for level in range(n_levels):
        Path(str(level)).write_text(f"@{level + 1} " * n_names if level + 1 < n_levels else "--text")
    assert_refused("merge @0", message)


@pytest.mark.parametrize(
    ("n_levels", "n_links", "message"), [(34, 1, "nest more than 32 deep"), (30, 2, "in more than 100 ways")]
)
def test_directories_that_nest_or_multiply(n_levels, n_links, message):
    for level in range(n_levels):
        Path(str(level)).mkdir()
        for link in range(n_links):
            os.symlink(f"../{level + 1}", f"{level}/{link}")
    assert_refused("merge 0", message)


@pytest.mark.parametrize("command", ["merge -", "merge -f -", "show --sample -", "gen --perfscript=x --binary=-"])
def test_an_endless_pipe_in_little_memory(command):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        assert_refused(command, "from a pipe; save it as a file first", stdin=endless.stdout, memory_bytes=100 << 20)


def test_an_endless_device():
    assert_refused("merge --instr /dev/zero", "more than 2 GiB from a pipe", memory_bytes=5 * GIB, cpu_seconds=30)


def test_a_file_on_standard_input_is_not_held_in_memory():
    Path("raw").write_bytes(raw_profile([Function("f", 1, [7])]))
    os.truncate("raw", 500 << 20)  # zeros may follow a profile
    with open("raw", "rb") as file:
        assert capped("merge --instr --text -", stdin=file, cpu_seconds=30) == (0, "")
    assert Path("result").read_text().split()[-1] == "7"


@pytest.mark.skipif(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") < 12 * GIB, reason="too little memory")
def test_a_pipe_may_hold_more_than_a_device():
    with subprocess.Popen(["head", "-c", "2100M", "/dev/zero"], stdout=subprocess.PIPE) as pipe:
        assert_refused("merge --instr -", "no known signature", stdin=pipe.stdout, memory_bytes=8 * GIB, cpu_seconds=60)
