"""Threads work on several inputs at once, yet the sum and the warnings are those of taking them one by one."""

import random
from pathlib import Path

import pytest
from sample.profiles import as_text, convert, merged, random_profile, save
from support import BUILD, PROFKIT, profkit, run

THREADS = (1, 2, 9)


def merge_on_any_threads(*arguments):
    results = [profkit("merge", "--sample", "--text", *arguments, "-j", n) for n in THREADS]
    assert len({(result.out, result.err) for result in results}) == 1
    return results[0]


@pytest.mark.parametrize("contexts", [False, True])
@pytest.mark.parametrize("mode", ["any", "all"])
def test_inputs_of_every_size_and_format_add_up(contexts, mode):
    rng = random.Random(1)
    formats = [["--text"], [], [], ["--compress-all-sections"], ["--split-layout"] if contexts else ["--binary"]]
    profiles, files = [], []
    for seed, size in enumerate([300, 3, 0, 300, 40]):
        profiles.append(random_profile(seed, size * (5 if contexts else 1), contexts=contexts))
        save("in.txt", as_text(profiles[-1], contexts))
        for number, flags in enumerate(rng.sample(formats, 2) if size else [["--text"]]):
            content = convert("in.txt", f"{seed}-{number}", *flags)
            files.append((f"{seed}-{number}", profiles[-1]))
            if mode == "all" and size:
                files.append((save(f"{seed}-{number}-cut", content[:-9] + b"\xff" * 8 + b"\0\xff"), {}))
    chosen = [(rng.choice([1, 1, 3]), *file) for file in rng.sample(files * 2, 2 * len(files))]
    result = merge_on_any_threads(f"--failure-mode={mode}", *(f"--weighted-input={w},{name}" for w, name, _ in chosen))
    assert result.out == as_text(merged(*((weight, profile) for weight, _, profile in chosen)), contexts)


def test_a_damaged_input_raises_no_false_alarm():
    """Its first pieces are added before the damage is seen. They overflow, and give `other` its checksum."""
    filler = "".join(f"f{n}{'x' * 200}:1:1\n !CFGChecksum: 1\n" for n in range(2000))
    hot = f"hot:{2**63}:1\n !CFGChecksum: 1\n"
    save("first", hot)
    save("damaged", f"{hot}other:1:1\n !CFGChecksum: 1\n{filler}nonsense\n")
    save("last", "other:1:1\n !CFGChecksum: 2\n")
    for n in THREADS:
        said = profkit("merge", "--sample", "first", "damaged", "last", "-j", n, "-o", "out", status=1).err
        assert "nonsense" in said and "overflow" not in said and "checksum" not in said


@pytest.mark.parametrize("mode", ["any", "all"])
def test_memory_does_not_grow_with_every_thread(mode):
    def peak_megabytes(n_threads):
        command = [BUILD / "profkit", "merge", f"--failure-mode={mode}", "-j", n_threads, "small", *["large"] * 40]
        run("/usr/bin/time", "-f", "%M", "-o", "peak", *command, "-o", "out")
        return int(Path("peak").read_text()) >> 10

    def profile(n_functions):
        return "".join(f"f{n}:9:1\n 1: 1 g{n}:1\n 2: h:1\n  1: 1\n" for n in range(n_functions))

    # The first input says nothing of the size of the others.
    for name, n_functions in (("small", 3000), ("large", 50000)):
        run(BUILD / "profkit", "merge", save("in.txt", profile(n_functions)), "-o", name)
    assert peak_megabytes(64) < peak_megabytes(1) + 180


def test_the_summary_of_two_builds_does_not_depend_on_their_order():
    """Contexts of one function with different checksums are not added up. The hottest counts."""
    cold = save("cold", "[main:1 @ f]:5:1\n 1: 5\n !CFGChecksum: 1\n")
    hot = save("hot", "[main:2 @ f]:900:1\n 1: 900\n !CFGChecksum: 2\n")
    assert convert(cold, "cold-first", hot) == convert(hot, "hot-first", cold)
    assert "Total count: 900\n" in profkit("show", "--sample", "--detailed-summary", "cold-first").out


def test_one_spare_descriptor_is_enough():
    inputs = [save("in.txt", as_text(random_profile(1, 300)))] * 12
    merge = [PROFKIT, "merge", "--text", "-j", 9, *inputs]
    limited = run("sh", "-c", 'ulimit -n 4 && exec "$@"', "sh", *merge, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert limited.out == run(*merge).out


def test_the_first_checksum_and_hint_win_and_warnings_keep_their_order():
    def text(version):
        return "".join(
            f"f{n}{'x' * 200}:5:1\n 1: 5 __prefetch_nta_0:{64 * version}\n"
            f" !CFGChecksum: {version if n % 600 == 0 else 7}\n"
            for n in range(1500)
        )

    names = [save(f"v{version}", text(version)) for version in (1, 2, 1, 1)]
    result = merge_on_any_threads(*names)
    assert result.out.count(":15:3\n 1: 15 __prefetch_nta_0:64\n !CFGChecksum: 1\n") == 3
    assert result.out.count(":20:4\n 1: 20 __prefetch_nta_0:64\n !CFGChecksum: 7\n") == 1497
    assert "v2: f0x" in result.err and "v1:" not in result.err
