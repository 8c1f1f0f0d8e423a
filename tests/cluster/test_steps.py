"""Merging in steps, with --shard and --intermediate, ends at the bytes of one merge."""

import itertools
import json
import random
from pathlib import Path

import pytest
from random_profiles import InstrProgram, SampleProgram
from support import BUILD, FIXTURES, profdata, profkit, run

INSTR = FIXTURES / "instr"
SAMPLE = FIXTURES / "sample"


def quick(*arguments, **options):
    """The optimised build, for the tests that start it a thousand times."""
    return run(BUILD / "profkit", *arguments, **options)


def write_all(texts, directory="in"):
    Path(directory).mkdir()
    paths = [Path(directory, f"{i:03}") for i in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


def merge_shards(n_shards, inputs, *last_flags):
    for k in range(1, n_shards + 1):
        profkit("merge", f"--shard={k}/{n_shards}", *inputs, "-o", f"shard{k}")
    return profkit("merge", *last_flags, *(f"shard{k}" for k in range(1, n_shards + 1)))


def outcome(result):
    """Messages about the version name no file, so they too must agree."""
    return result.returncode, result.stdout, [line for line in result.err.splitlines() if "--llvm-version" in line]


def intermediates(paths):
    steps = {path: f"step{i}" for i, path in enumerate(paths)}
    for path, step in steps.items():
        profkit("merge", "--intermediate", path, "-o", step)
    return steps


@pytest.mark.parametrize("release", sorted(path.name for path in INSTR.iterdir() if path.is_dir()))
def test_each_release_ends_at_the_same_version(release):
    for path, step in intermediates(sorted((INSTR / release).iterdir())).items():
        quick("merge", "--intermediate", step, "-o", step)
        for flags in [[], ["--text"], ["--sparse", "--keep-vtable-symbols"], ["--llvm-version=16"]]:
            one, two = (quick("merge", *flags, source, status=None) for source in (path, step))
            assert outcome(one) == outcome(two), (path, flags)


def test_each_mix_of_two_releases_ends_at_the_same_version():
    steps = intermediates(sorted(INSTR.glob("*/*.profraw")))
    versions = set()
    for pair in itertools.combinations(steps, 2):
        one = quick("merge", *pair, status=None)
        assert outcome(one) == outcome(quick("merge", *map(steps.get, pair), status=None)), pair
        versions.add(one.stdout[8:9])
    assert len(versions) >= 8


def test_each_mix_of_two_sample_files_loses_nothing():
    steps = intermediates(sorted(path for path in SAMPLE.iterdir() if path.name != "symbols.txt"))
    for pair in itertools.combinations(steps, 2):
        flags = ["--extbinary-write-vtable-type-prof"]
        one, two = (quick("merge", *flags, *paths, status=None) for paths in (pair, map(steps.get, pair)))
        assert outcome(one) == outcome(two), pair


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("program", [InstrProgram, SampleProgram])
def test_random_shards_add_up(program, seed):
    rng = random.Random(seed)
    made = program(rng)
    inputs = [f"--weighted-input={rng.randint(1, 3)},{path}" for path in write_all([made.profile() for _ in range(7)])]
    assert merge_shards(rng.randint(1, 4), inputs).stdout == profkit("merge", *inputs).stdout


def test_a_function_that_conflicts_only_in_its_shard_is_counted():
    two, three, valued = "f\n7\n2\n1\n2\n", "f\n7\n3\n5\n5\n5\n", "f\n7\n2\n10\n20\n1\n1\n1\n1\n8:3\n"
    write_all([":ir\n" + text for text in [two, two, two, three, valued, two]])
    result = merge_shards(2, ["in"], "--text")
    assert result.out == profkit("merge", "--text", "in").out
    assert "14\n28\n" in result.out and "shard2: f: counter mismatch" in result.err


def test_a_name_outlives_a_step_beside_md5s():
    first, second = write_all(["main:5:1\n 1: 5\n", "f.__uniq.1:7:1\n 1: 7\n !Attributes: 1\n"])
    profkit("merge", "--use-md5", second, "-o", "hashed")
    profkit("merge", "--intermediate", first, "hashed", "-o", "step")
    profkit("merge", "--intermediate", second, "-o", "named")
    assert profkit("merge", "step").stdout == profkit("merge", first, "hashed").stdout
    assert profkit("merge", "--text", "step", "named").out == profkit("merge", "--text", first, "hashed", second).out
    assert "!Attributes: 1" in profkit("merge", "--text", "named").out


def test_llvm_reads_an_intermediate():
    raw = INSTR / "clang-19" / "mcdc.profraw"
    profkit("merge", "--intermediate", raw, "-o", "step")
    assert profdata("merge", "--text", "step").out == profdata("merge", "--text", raw).out


@pytest.mark.parametrize("release", [19, 22])
def test_clang_finds_its_functions_in_an_intermediate(release):
    functions = [f"int f{n}(int x) {{ {'if (x > 1) x--;' * n} return x; }}" for n in range(3, 9)]
    Path("a.c").write_text("\n".join([*functions, "int main(void) { return f3(0); }"]))
    run(f"clang-{release}", "-fprofile-instr-generate", "a.c", "-o", "a")
    run("./a", env={"LLVM_PROFILE_FILE": "raw"})
    profkit("merge", "--intermediate", "raw", "-o", "step")
    run(f"clang-{release}", "-Werror", "-fprofile-instr-use=step", "-c", "a.c")


def test_shares_do_not_depend_on_the_order_of_the_names():
    names = ["in/a/x", "in/a-b", "in/a.b/y", "in/B", "in/b", "in/é", "in/a/z", "in/10", "in/9"]
    for name in names:
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        Path(name).touch()

    def shares(*inputs):
        return [quick("merge", "--dump-input-file-list", f"--shard={k}/4", *inputs).out.split() for k in (1, 2, 3, 4)]

    expected = shares("in")
    assert sum(expected, []) == profkit("merge", "--dump-input-file-list", "in").out.split()
    assert [len(share) for share in expected] == [2, 2, 2, 3]
    for seed in range(5):
        shuffled = random.Random(seed).sample(names, len(names))
        assert shares(*shuffled) == [[f"1,{name}" for name in shuffled if f"1,{name}" in share] for share in expected]


@pytest.mark.parametrize("path", [INSTR / "clang-22" / "fe.profraw", SAMPLE / "context.txt"])
def test_a_shard_may_be_empty(path):
    assert merge_shards(3, [path]).stdout == profkit("merge", path).stdout


def test_the_environments_release_waits_for_the_last_merge():
    raw = INSTR / "clang-19" / "mcdc.profraw"
    step = profkit("merge", "--shard=1/1", raw, env={"PROFKIT_LLVM_VERSION": "13"})
    assert step.stdout == profkit("merge", "--intermediate", raw).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        *(([f"--shard={value}"], "K from 1 to N") for value in ["0/2", "3/2", "2", "1/0", "a/b", "1/99999999999"]),
        *((["--shard=1/2", flag], "give it to the last merge") for flag in ["--sparse", "--text", "--scale=2"]),
        (["--intermediate", "--llvm-version=19"], "give it to the last merge"),
        (["--shard=1/2", "-o", "in/out"], "other shards would take it for an input"),
        (["--shard=1/2", "--loss-report=in/loss"], "other shards would take it for an input"),
        (["--loss-report=in/000"], "would replace the input"),
        (["--loss-report=-"], "another file"),
    ],
)
def test_refusals(flags, message):
    write_all(["f\n1\n1\n1\n"])
    assert message in profkit("merge", "in", *flags, status=1).err


def test_heap_profiles_are_refused():
    Path("heap").write_text("---\nHeapProfileRecords:\n  - GUID: main\n...\n")
    assert "cannot hold heap profiles" in profkit("merge", "--intermediate", "heap", status=1).err


@pytest.mark.parametrize("offset", range(18, 24))
def test_a_damaged_mark_is_refused(offset):
    step = bytearray(profkit("merge", "--intermediate", INSTR / "clang-16" / "fe.profraw").stdout)
    step[offset] = 0x40
    assert "intermediate is damaged" in profkit("merge", "-", stdin=bytes(step), status=1).err


@pytest.mark.parametrize(
    ("kind", "good", "other"),
    [
        ("instr", "f\n1\n1\n1\n", "f\n1\n2\n1\n1\n"),
        ("sample", "f:1:1\n 1: 1\n !CFGChecksum: 1\n", "f:1:1\n 1: 1\n !CFGChecksum: 2\n"),
    ],
)
def test_the_loss_report_is_written_even_when_the_loss_is_too_great(kind, good, other):
    write_all([good, "", "junk\n", other])
    profkit("merge", "in", "--failure-mode=all", "--max-loss=10", "--loss-report=loss", "-o", "out", status=1)
    assert json.loads(Path("loss").read_text()) == {
        "kind": kind,
        "n_inputs": 4,
        "n_left_out": 2,
        "n_empty": 1,
        "input_bytes": len(good + other) + 5,
        "left_out_bytes": 5,
        "n_conflicts": 1,
    }
    assert not Path("out").exists()
