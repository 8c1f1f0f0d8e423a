"""Nesting with merged bases stores each inlinee twice. No later step may count it twice."""

import re
from pathlib import Path

import pytest
from sample.profiles import convert, save, text_of
from support import profdata, profkit

NEST = ["--convert-sample-profile-layout=nest", "--generate-merged-base-profiles"]
CONTEXTS = "[main]:100:1\n 1: 100\n[main:2 @ g]:1000:10\n 1: 1000\n[main:2 @ g:3 @ h]:10:1\n 1: 10\n"
PLAIN = "other:7:1\n 1: 3\n 2: h:4\n  1: 4\n"


def weight(path):
    return int(re.search(r"total weight ([\d,]+)", profkit("top", path).out)[1].replace(",", ""))


@pytest.mark.parametrize("tool", [profkit, profdata])
@pytest.mark.parametrize("first", ["--extbinary", "--binary", "--text"])
def test_copies_are_known_through_every_format(tool, first):
    convert(save("contexts.txt", CONTEXTS), "1", *NEST, first, tool=tool)
    for step, flag in enumerate(["--extbinary", "--binary", "--text", "--extbinary"], start=1):
        convert(str(step), str(step + 1), flag)
        assert weight(str(step + 1)) == 1110
    assert text_of("5").count("!Attributes: 4") == 3


@pytest.mark.parametrize("inputs", [["nested", "plain"], ["plain", "nested"], ["plain", "nested", "nested"]])
@pytest.mark.parametrize("mode", ["any", "all"])
def test_copies_stay_apart_from_the_inlinees_of_other_inputs(inputs, mode):
    convert(save("contexts.txt", CONTEXTS), "nested", *NEST)
    convert(save("plain.txt", PLAIN), "plain")
    profkit("merge", f"--failure-mode={mode}", *inputs, "-o", "sum")
    convert("sum", "again")
    assert weight("sum") == weight("again") == 7 + 1110 * inputs.count("nested")
    assert profdata("merge", "--sample", "--text", "again").out == text_of("again")


@pytest.mark.parametrize("inputs", [["copies", "ordinary"], ["ordinary", "copies"]])
@pytest.mark.parametrize("flag", ["--extbinary", "--binary", "--text"])
@pytest.mark.parametrize("mode", ["any", "all"])
def test_a_copy_is_not_added_to_an_ordinary_inlinee(inputs, flag, mode):
    convert(save("contexts.txt", CONTEXTS), "copies", *NEST, flag)
    convert("contexts.txt", "ordinary", NEST[0], NEST[1] + "=false", flag)
    result = profkit("merge", f"--failure-mode={mode}", *inputs, "-o", "sum", status=1)
    assert re.search(f"{inputs[1]}: .*main: an inlinee that is a copy .* flatten each first", result.err)
    assert not Path("sum").exists()
    for name in inputs:
        convert(name, f"{name}.flat", "--convert-sample-profile-layout=flat")
    profkit("merge", "copies.flat", "ordinary.flat", "-o", "sum")
    assert weight("sum") == 2 * weight("ordinary.flat")


def test_flattening_and_normalizing_count_copies_once():
    convert(save("contexts.txt", CONTEXTS), "nested", *NEST)
    convert("contexts.txt", "without_copies", NEST[0], NEST[1] + "=false")
    flat = [
        re.findall(r"(?m)^\w+:\d+|^ \d.*", text_of("--convert-sample-profile-layout=flat", path))
        for path in ("nested", "without_copies")
    ]
    assert flat[0] == flat[1]
    assert "\nother:1110:0\n" in "\n" + text_of("--normalize", "nested", save("small.txt", "other:1:0\n 1: 1\n"))
