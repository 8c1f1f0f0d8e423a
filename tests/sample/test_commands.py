"""What `merge` and `show` do for sample profiles that the conformance cases do not pin."""

import json

import pytest
from sample.profiles import FUNCTIONS_SECTION, SAMPLES, as_text, convert, random_profile, save, section, text_of
from support import profdata, profkit

FLAT = SAMPLES / "flat.txt"


@pytest.mark.parametrize("name", ["flat.txt", "flat-22.binary", "flat-22.extbinary", "gcov-407.afdo"])
def test_the_kind_is_detected(name):
    assert profkit("show", SAMPLES / name).out == profdata("show", "--sample", SAMPLES / name).out
    assert text_of(SAMPLES / name) == profdata("merge", "--sample", "--text", SAMPLES / name).out


def test_extbinary_goes_through_pipes():
    written = profkit("merge", "--sample", "-", stdin=FLAT.read_bytes()).stdout
    assert profkit("merge", "--sample", "--text", "-", stdin=written).out == FLAT.read_text()


def test_renaming_keeps_contexts_checksums_and_symbols():
    convert(SAMPLES / "context.txt", "in.afdo", "--prof-sym-list", save("symbols", "twice\nmain\n"))
    convert("in.afdo", "out", "-r", save("renames", "call_indirect dispatch\ntwice double\n"))
    expected = text_of(SAMPLES / "context.txt").replace("call_indirect", "dispatch").replace("twice", "double")
    assert text_of("out") == expected
    assert profkit("show", "--show-prof-sym-list", "out").out.endswith("========\ndouble\nmain\n")


def test_a_name_and_its_md5_are_one_function():
    convert(FLAT, "hashed", "--use-md5")
    assert convert("hashed", "mixed", "--use-md5", FLAT) == convert(FLAT, "named", "--use-md5", FLAT, tool=profdata)


@pytest.mark.parametrize("flag", ["--function", "--no-function"])
def test_filters_match_hashed_contexts(flag):
    option = f"{flag}=main:7.2 @ call_indirect"
    convert(SAMPLES / "context.txt", "hashed", "--use-md5")
    convert(SAMPLES / "context.txt", "filtered", "--use-md5", option)
    assert text_of("hashed", option) == text_of("filtered") not in ("", text_of("hashed"))


def test_each_vtable_count_is_written_once():
    text = "f:9:1\n 1: 4\n 1: vtables A:4 \n 1: g:5\n  1: 5\n 7: vtables B:2 \n"
    assert text_of(save("in.txt", text)) == text
    convert("in.txt", "out", "--extbinary-write-vtable-type-prof")
    assert text_of("out") == text


def test_flattening_adds_up_vtables():
    text = "f:9:1\n 1: g:5\n  1: 5\n  1: vtables A:4\ng:3:1\n 1: 3\n 1: vtables A:2\n"
    assert " 1: vtables A:6 \n" in text_of("--convert-sample-profile-layout=flat", save("in.txt", text))


def test_the_size_limit_holds_in_every_format():
    save("in.txt", as_text(random_profile(1, n_functions=200)))
    for flags in (["--text"], ["--binary"], ["--gcc"], ["--compress-all-sections"]):
        assert 200 < len(convert("in.txt", "out", "--output-size-limit=15000", *flags)) <= 15000


def test_a_symbol_cutoff_of_zero_takes_none():
    shown = profkit(
        "show", "--show-prof-sym-list", "--profile-symbol-list-cutoff=0", SAMPLES / "flat-22-zlib-symbols.extbinary"
    )
    assert shown.out.endswith("list ========\n")


def test_one_function_is_shown_without_reading_the_others():
    data = bytearray(convert(FLAT, "good"))
    data[section(data, FUNCTIONS_SECTION)[0] + 1] = 99  # the name of main, which is first
    expected = profdata("show", "--sample", "--function=twice", FLAT).out
    assert profkit("show", "--function=twice", save("bad", data)).out == expected
    profkit("show", "--function=main", "bad", status=1)


def test_json_is_valid_for_any_name():
    name = b'a"\\\t\x01\xc3\xa9\xff\xed\xa0\x80z'
    source = save("in.txt", b"#" * 99 + b"\n" + name + b":18446744073709551615:1\n")
    (function,) = json.loads(profkit("show", "--sample", "--json", source).stdout)
    assert function == {"name": name.decode(errors="replace"), "total": 2**64 - 1, "head": 1}


@pytest.mark.parametrize("flags", [[], ["--json"], ["--detailed-summary", "--topn=3"]])
def test_large_reports_are_llvms(flags):
    convert(save("in.txt", as_text(random_profile(3, n_functions=900, probes=True))), "in.afdo")
    assert profkit("show", *flags, "in.afdo").out == profdata("show", "--sample", *flags, "in.afdo").out


@pytest.mark.parametrize("flag", ["--profile-summary-cutoff-hot=500000", "--profile-summary-hot-count=1000"])
def test_the_hot_threshold_can_be_chosen(flag):
    assert "1 out of 4 functions" in (report := profkit("show", "--hot-func-list", flag, FLAT).out)
    assert "(max sample >= 1000)" in report


def test_the_distance_of_a_prefetch_hint_is_no_count():
    hints = save("hints.txt", "f:8:1\n 1: 8 __prefetch_nta_0:64 g:8\n")
    result = profkit("merge", "--text", "--weighted-input=3,hints.txt", hints, "--subtract=hints.txt", "--scale=2")
    assert (result.out, result.err) == ("f:48:6\n 1: 48 __prefetch_nta_0:64 g:48\n", "")
    result = profkit("merge", "--text", hints, save("other.txt", "f:0:0\n 1: 0 __prefetch_nta_0:128\n"))
    assert "__prefetch_nta_0:64 " in result.out and "other.txt: f: a prefetch hint has another distance" in result.err
