"""Damaged, untidy, oversized and incompatible inputs."""

import random
import struct
from pathlib import Path

import pytest
from sample.profiles import (
    FUNCTIONS_SECTION,
    METADATA_SECTION,
    NAMES_SECTION,
    OFFSETS_SECTION,
    SAMPLES,
    as_text,
    convert,
    merged,
    random_profile,
    save,
    section,
    text_of,
    with_section,
)
from support import profdata, profkit

FLAT = SAMPLES / "flat.txt"
BINARY_FIXTURES = sorted(SAMPLES.glob("*-*"))
MAX_DEPTH = 1024


def refusal(*arguments):
    result = profkit("merge", "--sample", *arguments, "-o", "out", status=1)
    assert not Path("out").exists()
    return result.err


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("f:1\n", 1, "NAME:TOTAL:HEAD"),
        (" 1: 2\n", 1, "column 0"),
        ("f:1:1\n\n# note\n\t1: 2\n", 4, "NAME:TOTAL:HEAD"),
        ("f:1:1\n 1.x: 2\n", 2, "LINE.DISCRIMINATOR"),
        ("f:1:1\n 1.4294967296: 2\n", 2, "below 2^32"),
        ("f:1:1\n 65536: 2\n", 2, "below 65536"),
        ("f:1:1\n 1: 18446744073709551616\n", 2, "below 2^64"),
        ("f:1:1\n 1: 2 g\n", 2, "NAME:COUNT"),
        ("f:1:1\n 1: 2 :3\n", 2, "not empty"),
        ("f:1:1\n 1: 2\n !Checksum: 3\n", 3, "!CFGChecksum"),
        ("f:1:1\n[g]:1:1\n", 2, "plain name"),
        pytest.param("f:1:1\n" * 20 + "g\0:1:1\n", 21, "NUL", id="NUL"),
        ("[g]:1:1\nf:1:1\n", 2, "[CONTEXT]"),
        ("[g:1 @ f:1:1\n", 1, "[CONTEXT]"),
        pytest.param("f:1:1\n 1: 2\n" * 40000 + " x\n", 80001, "LINE: COUNT", id="in a late piece"),
    ],
)
def test_a_text_error_names_the_file_line_and_cause(text, line, cause):
    message = refusal(save("bad.txt", text))
    assert f"bad.txt: line {line}: expected" in message and cause in message


def test_lines_that_end_in_cr_alone_are_named():
    assert "bad.txt: line 1: the lines end in CR alone" in refusal(save("bad.txt", "f:1:1\r 1: 1\rg:1:1\r"))


@pytest.mark.parametrize("source", ["flat.txt", "context.txt", "vtables.txt"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", " \t\n"),
        lambda text: "\n# made by hand\n" + text.replace("\n", "\n\n  # note\n"),
        lambda text: text.rstrip("\n"),
    ],
)
def test_untidy_text_reads_the_same(source, change):
    assert text_of(save("in.txt", change((SAMPLES / source).read_text()))) == text_of(SAMPLES / source)


def test_names_may_hold_spaces_and_colons():
    text = "[ns::f(int, char):1 @ -[A b:c:]]:9:1\n 1: 9 std::g<1>(a b):7 x:1y:2\n 2: a::b c:3\n"
    assert text_of(save("in.txt", text)) == text


def test_a_binary_error_names_the_section_and_offset():
    data = bytearray(convert(FLAT, "good"))
    name_index = section(data, FUNCTIONS_SECTION)[0] + 1
    data[name_index] = 99
    assert f"bad: the profile section: offset {name_index + 1:#x}: damaged" in refusal(save("bad", data))
    cut = data[: section(data, NAMES_SECTION)[0] + 3]
    assert "truncated" in (message := refusal(save("bad", cut))) and "the name table section" in message


@pytest.mark.parametrize("path", BINARY_FIXTURES, ids=lambda path: path.name)
def test_a_file_cut_anywhere_is_refused_and_adds_nothing(path):
    data = path.read_bytes()
    if path.suffix == ".afdo":
        data = data[: data.rindex(b"\0\0\0\xae")]  # what follows the functions is not needed
    cuts = [save(f"{size}.cut", data[:size]) for size in range(1, len(data))]
    result = profkit("merge", "--sample", "--text", "--failure-mode=all", *cuts[::2], path, *cuts[1::2])
    assert result.out == text_of(path)
    assert result.err.count(".cut: ") == len(cuts)


@pytest.mark.parametrize("path", [*BINARY_FIXTURES, FLAT, SAMPLES / "context.txt"], ids=lambda path: path.name)
def test_changed_bytes_do_no_harm(path):
    """The sanitizers judge. Inputs that differ in kind from the first are left out, so there are several merges."""
    data, rng = path.read_bytes(), random.Random(path.name)
    for _ in range(4):
        inputs = []
        for index in range(100):
            changed = bytearray(data)
            changed[rng.randrange(min(len(data), 700))] = rng.choice([0, 1, 0x20, 0x7F, 0x80, 0xFF, rng.randrange(256)])
            inputs.append(save(str(index), changed))
        result = profkit("merge", "--sample", "--failure-mode=warn", *inputs, "-o", "out", status=None)
        assert result.returncode in (0, 1), result.err[-3000:]


def test_a_late_error_leaves_nothing_of_a_large_input():
    good = save("good.txt", as_text(random_profile(1, n_functions=50)))
    bad = save("bad.txt", as_text(random_profile(2, n_functions=3000)) + " oops\n")
    expected = profkit("merge", good, good).stdout
    for inputs in ([bad, good, good], [good, bad, good]):
        assert profkit("merge", "--failure-mode=all", *inputs).stdout == expected


def test_a_wrong_offset_table_loses_nothing():
    source = save("in.txt", as_text(random_profile(1, n_functions=1500)))
    data = bytearray(convert(source, "good"))
    offset, size, _ = section(data, OFFSETS_SECTION)
    number_ends = [at for at in range(offset, offset + size) if data[at] < 0x80]
    for name_end in number_ends[3::2]:
        data[name_end + 1] ^= 1
    assert text_of(save("bad", data)) == text_of(source)


def test_an_unknown_section_is_skipped():
    data = bytearray(convert(FLAT, "good"))
    struct.pack_into("<Q", data, section(data, OFFSETS_SECTION)[2], 77)
    assert text_of(save("odd", data)) == text_of(FLAT)
    assert "Function: twice: 50, 50" in profkit("show", "--function=twice", "odd").out


def test_metadata_cannot_take_quadratic_time():
    """One function is there many times with one inlinee, and its metadata speaks of many."""
    inlinees = "".join(f" {line}: g:1\n" for line in range(1, 1000))
    data = bytearray(convert(save("long.txt", f"f:1:1\n{inlinees} !CFGChecksum: 1\n"), "long"))
    short = convert(save("short.txt", "f:1:1\n 1: g:1\n !CFGChecksum: 1\n"), "short")
    offset, size, _ = section(short, FUNCTIONS_SECTION)
    struct.pack_into("<2Q", data, section(data, FUNCTIONS_SECTION)[2] + 16, len(data), 1000 * size)
    said = refusal(save("bad", data + short[offset : offset + size] * 1000))
    assert "a function is repeated, and its metadata does not fit it" in said


@pytest.mark.parametrize("is_one_section", [False, True])
def test_later_metadata_adds_to_earlier(is_one_section):
    def text(of_f, of_g, of_h):
        return f"f:3:1\n 1: g:1\n  !CFGChecksum: {of_g}\n 2: h:1\n  !CFGChecksum: {of_h}\n !CFGChecksum: {of_f}\n"

    data = bytearray(convert(save("in.txt", text(1, 2, 3)), "good"))
    offset, size, row = section(data, METADATA_SECTION)
    (flags,) = struct.unpack_from("<Q", data, row + 8)
    f, h = 0, 2
    later = bytes([f, 7, 1, 2, 0, h, 9, 0])  # a name, a checksum, and one inlinee at line 2 with the same
    if is_one_section:
        later = data[offset : offset + size] + later
        struct.pack_into("<Q", data, row + 24, 0)
    save("odd", with_section(data, METADATA_SECTION, flags, later))
    assert text_of("odd") == text(7, 2, 9) == profdata("merge", "--sample", "--text", "odd").out


def test_contexts_without_their_table_are_refused():
    """Taking the indexes for names would give each count to another function."""
    save("in.txt", "[main:1 @ f]:10:1\n 1: 10\n[main]:30:1\n 1: 30\n")
    convert("in.txt", "split", "--extbinary", "--split-layout", tool=profdata)
    profdata("merge", "--sample", "--text", "split", status=1)
    assert "has contexts, but no table of them" in refusal("split")


def nested(depth):
    return "f:1:1\n" + "".join(" " * level + "1: f:1\n" for level in range(1, depth))


def stacked(depth):
    return "[" + "f:1 @ " * (depth - 1) + "f]:1:1\n"


@pytest.mark.parametrize("make", [nested, stacked])
def test_nesting_has_a_limit(make):
    convert(save("deep.txt", make(MAX_DEPTH)), "deep.afdo")
    assert text_of("deep.afdo", "--no-function=x") == make(MAX_DEPTH)
    for layout in ("flat", "nest"):
        assert text_of("deep.afdo", "deep.txt", f"--convert-sample-profile-layout={layout}").startswith("f:")
    assert profkit("show", "--json", "--hot-func-list", "deep.afdo").out
    assert f"more than {MAX_DEPTH} deep" in refusal(save("deeper.txt", make(MAX_DEPTH + 1)))


def test_endless_binary_nesting_is_refused():
    raw = convert(save("f.txt", "f:0:0\n"), "f.bin", "--binary")
    name_total_lines_one_inlinee_site = bytes([0, 0, 0, 1, 1, 0])
    assert "deep" in refusal(save("deep", raw[:-4] + name_total_lines_one_inlinee_site * 200000))
    gcc = convert("f.txt", "f.afdo", "--gcc")
    instance = gcc.rindex(b"\0\0\0\xae") - 12
    assert "deep" in refusal(save("deep", gcc[:instance] + struct.pack("<4I", 1, 0, 1, 0) * 200000))


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ("f:1:1\n !CFGChecksum: 5\n", "other.txt counts pseudo-probes, but lines.txt counts lines"),
        ("[f]:1:1\n", "other.txt has calling contexts, but lines.txt has no calling contexts"),
    ],
)
def test_incompatible_inputs_are_named(other, said):
    inputs = save("lines.txt", "f:1:1\n"), save("other.txt", other)
    assert said in refusal(*inputs)
    for mode in ("all", "warn"):
        result = profkit("merge", "--text", f"--failure-mode={mode}", *inputs, inputs[0])
        assert said in result.err and result.out == "f:2:2\n"


def test_a_different_checksum_is_named_and_left_out():
    old, new = (f"f:5:1\n !CFGChecksum: {checksum}\ng:1:1\n !CFGChecksum: 3\n" for checksum in (1, 2))
    result = profkit("merge", "--text", save("old.txt", old), save("new.txt", new))
    assert result.out == old.replace("g:1:1", "g:2:2")
    assert "new.txt: f: the checksum" in result.err


def test_an_overflow_is_named():
    result = profkit("merge", "--text", "--weighted-input=2," + save("in.txt", f"f:1:1\n 1: {2**63}\n"))
    assert result.out == f"f:2:2\n 1: {2**64 - 1}\n"
    assert "in.txt: f: Counter overflow" in result.err


@pytest.mark.parametrize(
    ("text", "flag", "said"),
    [
        ("[f]:1:1\n", "--gcc", "calling contexts"),
        ("f:1:1\n !CFGChecksum: 5\n", "--gcc", "pseudo-probes"),
        ("f:1:1\n 1.65536: 1\n", "--gcc", "16 bits"),
        ("123456789012:1:1\n", "--binary", "MD5"),
        ("f:1:1\n", "--gcov-version=9", "1, 2, 3 or 407"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(text, flag, said):
    assert said in refusal(flag, save("in.txt", text))


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_late_wrong_offset_counts_nothing_twice(threads):
    profile = random_profile(2, n_functions=6000)
    source = save("in.txt", as_text(profile))
    data = bytearray(convert(source, "good"))
    offset, size, _ = section(data, OFFSETS_SECTION)
    number_ends = [at for at in range(offset, offset + size) if data[at] < 0x80]
    for name_end in number_ends[1::2][len(profile) * 3 // 4 :]:
        data[name_end + 1] ^= 1
    assert text_of("-j", threads, "good", save("bad", data)) == as_text(merged((2, profile)))


@pytest.mark.parametrize("threads", ["1", "2"])
def test_an_input_damaged_at_its_end_adds_nothing(threads):
    good = save("good.txt", as_text(random_profile(1)))
    bad = save("bad.txt", as_text(random_profile(2, n_functions=6000)) + " x\n")
    assert "bad.txt: line" in refusal("-j", threads, good, bad)
    assert text_of("-j", threads, "--failure-mode=all", good, bad) == Path(good).read_text()


@pytest.mark.parametrize("name", ["#arm64ec", "[f]", "g:1 h", "g @ h", "1 g"])
def test_text_refuses_a_name_that_would_read_back_as_something_else(name):
    placeholder = "z" * len(name)
    data = convert(save("in.txt", f"f:9:1\n 1: 9\n{placeholder}:5:1\n 1: 5\n"), "in.afdo")
    odd = save("odd.afdo", data.replace(placeholder.encode(), name.encode()))
    assert f"text cannot hold the name '{name}'" in refusal("--text", odd)


def test_numbers_of_every_length_are_read_and_written():
    numbers = sorted({base**n + step for base in (2, 10) for n in range(64) for step in (-1, 0)})
    lines = [f" {min(n, 65535)}{f'.{n}' if n else ''}: {n} g:{n}\n" for n in numbers if n < 2**32]
    lines += [f" {min(n, 2**32 - 1)}: g{n:020}:{n}\n" for n in numbers if n < 2**64]
    text = "f:18446744073709551615:1234567\n" + "".join(lines)
    convert(save("in.txt", text), "in.afdo")
    assert text_of("in.afdo") == text
