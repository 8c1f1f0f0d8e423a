"""Threads work on several inputs at once, yet the sum and the warnings are those of taking them one by one."""

import random

import pytest
from sample.profiles import as_text, convert, merged, random_profile, save
from support import PROFKIT, profkit, run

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
