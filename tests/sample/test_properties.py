"""Seeded properties: round trips, the algebra of merging, and agreement with llvm-profdata."""

import random
from pathlib import Path

import pytest
from sample.profiles import as_text, convert, inflated_sections, merged, random_profile, save, text_of
from support import BUILD, profdata, profkit, run

KINDS = {
    "lines": {},
    "probes": {"probes": True},
    "contexts": {"contexts": True},
    "probe-contexts": {"contexts": True, "probes": True},
}
ANY_FORMAT = [["--text"], [], ["--compress-all-sections"], ["--split-layout"], ["--text", "--split-layout"]]
for_each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def text_for(kind, profile):
    return as_text(profile, "contexts" in kind)


def formats_for(kind):
    return ANY_FORMAT if kind else [*ANY_FORMAT, ["--binary"]]


@for_each_kind
@pytest.mark.parametrize("seed", range(2))
def test_round_trips(kind, seed):
    text = text_for(kind, random_profile(seed, max_bits=64, **kind))
    for flags in formats_for(kind):
        convert(save("in.txt", text), "out", *flags)
        assert text_of("out") == text, flags


@for_each_kind
def test_md5_round_trips_through_text(kind):
    convert(save("in.txt", text_for(kind, random_profile(5, **kind))), "hashed", "--use-md5")
    assert "_Z" not in text_of("hashed")
    assert convert(save("hashed.txt", text_of("hashed")), "from-text") == convert("hashed", "from-binary")
    assert text_of("hashed", "in.txt") == text_of("in.txt", "in.txt")


def recount(function):
    function.total = sum(function.lines.values()) + sum(map(recount, function.inlinees.values()))
    return function.total


@pytest.mark.parametrize("version", ["1", "2", "3", "407"])
def test_gcc_round_trips(version):
    profile = random_profile(int(version))
    for function in profile.values():
        recount(function)  # the format stores no totals
    convert(save("in.txt", as_text(profile)), "out", "--gcc", f"--gcov-version={version}")
    assert text_of("out") == as_text(profile)


@for_each_kind
@pytest.mark.parametrize("max_bits", [20, 64])
def test_a_merge_is_the_saturating_weighted_sum_in_any_order_grouping_and_format(kind, max_bits):
    rng = random.Random(max_bits)
    parts = [(rng.choice([1, 3, 1000]), random_profile(seed, max_bits=max_bits, **kind)) for seed in range(4)]
    inputs = []
    for index, (weight, profile) in enumerate(parts):
        convert(save("in.txt", text_for(kind, profile)), f"{index}.prof", *rng.choice(formats_for(kind)))
        inputs.append(f"--weighted-input={weight},{index}.prof")
    expected = text_for(kind, merged(*parts))
    assert text_of(*inputs) == expected
    assert text_of(*reversed(inputs), save("empty", "")) == expected
    profkit("merge", *inputs[:2], "-o", "left")
    profkit("merge", *inputs[2:], "-o", "right")
    assert text_of("right", "left") == expected


@for_each_kind
def test_repeats_in_one_file_add_up(kind):
    profiles = [random_profile(seed, **kind) for seed in (1, 2, 1)]
    both = save("both.txt", "".join(text_for(kind, profile) for profile in profiles))
    assert text_of(both) == text_for(kind, merged(*((1, profile) for profile in profiles)))
    assert text_of(both, both) == text_for(kind, merged(*((2, profile) for profile in profiles)))


@pytest.mark.parametrize("kind", [KINDS["lines"], KINDS["probe-contexts"]], ids=["lines", "probe-contexts"])
def test_large_inputs_give_the_same_bytes_on_any_threads(kind):
    """These are large enough for many pieces and several waves."""
    parts = [(1, random_profile(seed, n_functions=2500, **kind)) for seed in range(3)]
    inputs = [save(f"{index}.txt", text_for(kind, profile)) for index, (_, profile) in enumerate(parts)]
    convert(inputs[1], "1.afdo")
    convert(inputs[2], "2.afdo", "--compress-all-sections")
    inputs[1:] = "1.afdo", "2.afdo"
    assert text_of("-j", "3", *inputs) == text_for(kind, merged(*parts))
    outputs = {profkit("merge", "--compress-all-sections", "-j", n, *inputs).stdout for n in (1, 2, 7)}
    assert len(outputs) == 1


def test_a_function_larger_than_many_pieces():
    rng = random.Random(1)
    sites = [(line, discriminator) for line in range(300) for discriminator in range(1, 200)]
    lines = [f" {line}.{discriminator}: {line}\n" for line, discriminator in sites]
    text = "a:9:0\n 1: 1\nbig:5:0\n{}z:1:0\n 1: 1\n"
    assert text_of(save("in.txt", text.format("".join(rng.sample(lines, len(lines)))))) == text.format("".join(lines))


@pytest.mark.parametrize("flags", [["--text"], ["--binary"], [], ["--use-md5"]])
def test_same_bytes_as_llvm(flags):
    inputs = [save(f"{seed}.txt", as_text(random_profile(seed, n_functions=200))) for seed in range(3)]
    flags = [*flags, *inputs[1:]]
    assert convert(inputs[0], "ours", *flags) == convert(inputs[0], "theirs", *flags, tool=profdata)


def test_lines_on_both_sides_of_the_readers_short_cuts():
    sizes = [9, 10, 99, 100, 127, 128, 999, 1000]
    sites = [f"{line}.{discriminator}".removesuffix(".0") for line in sizes for discriminator in (0, *sizes)]
    counts = [limit + offset for limit in (1, 2**7, 2**14, 2**21, 10**7, 2**28, 2**35) for offset in (-1, 0)]
    text = f"f:{10**7}:{10**7 - 1}\n"
    for depth in range(1, 11):
        text += "".join(f"{' ' * depth}{site}: {counts[i % len(counts)]}\n" for i, site in enumerate(sites))
        text += f"{' ' * depth}1: g:{10**depth}\n"
    assert text_of(save("in.txt", text)) == text
    assert convert("in.txt", "ours") == convert("in.txt", "theirs", tool=profdata)
    assert text_of("theirs") == text


@pytest.mark.parametrize("contexts", [False, True])
def test_steps_after_adding_give_the_same_on_any_threads(contexts):
    profiles = [random_profile(seed, n_functions=600, contexts=contexts, max_bits=20) for seed in range(2)]
    first, second = (save(f"{seed}.txt", as_text(profile, contexts)) for seed, profile in enumerate(profiles))
    for step in ("--normalize", f"--subtract={second}"):
        assert len({profkit("merge", step, "-j", n, first, second).stdout for n in (1, 3)}) == 1


def test_compressed_sections_inflate_to_those_of_llvm():
    source = save("in.txt", as_text(random_profile(0, n_functions=200)))
    ours = inflated_sections(convert(source, "ours", "--compress-all-sections"))
    assert ours == inflated_sections(convert(source, "theirs", "--compress-all-sections", tool=profdata))
    assert sum(len(content) for _, _, content in ours) > Path("ours").stat().st_size


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("lines", "--convert-sample-profile-layout=flat"),
        ("lines", "--output-size-limit=9000"),
        ("lines", "--profile-isfs --fs-discriminator-pass=Base"),
        ("probe-contexts", "--convert-sample-profile-layout=flat"),
        ("probe-contexts", "--convert-sample-profile-layout=nest"),
        ("probe-contexts", "--convert-sample-profile-layout=nest --generate-merged-base-profiles"),
        ("contexts", "--sample-merge-cold-context --sample-frame-depth-for-cold-context=2"),
        ("contexts", "--sample-merge-cold-context --sample-trim-cold-context --profile-summary-cutoff-cold=950000"),
    ],
)
def test_transforms_agree_with_llvm(kind, flags):
    for seed in range(3):
        source = save("in.txt", text_for(KINDS[kind], random_profile(seed, n_functions=80, **KINDS[kind])))
        assert text_of(*flags.split(), source) == profdata("merge", "--sample", "--text", *flags.split(), source).out


def test_memory_follows_the_output_and_not_the_inputs():
    convert(save("in.txt", as_text(random_profile(0, n_functions=3000))), "in.afdo")

    def peak_kilobytes(n_copies):
        command = [BUILD / "profkit", "merge", "-j", "1", *["in.afdo"] * n_copies, "-o", "out"]
        return int(run("/usr/bin/time", "-f", "%M", *command).err)

    assert peak_kilobytes(200) < 1.25 * peak_kilobytes(2)
