"""Every fixture, and a file of each other kind, is cut short and has bytes changed."""

import random
import re
from pathlib import Path

import pytest
from support import FIXTURES, run
from trust.trials import edited

PROFILES = sorted(p for p in FIXTURES.glob("*/**/*") if p.parts[-2] == "sample" or p.suffix.startswith(".prof"))
TEXT_SUFFIXES = (".proftext", ".txt")
MADE_FILES = {
    "heap.profdata": "show --memory input",
    "heap-2.profdata": "merge input -o -",
    "mixed.profdata": "merge --memprof-version=4 input -o -",
    "intermediate": "merge input -o -",
    "heap.raw": "show --memory input --profiled-binary=heap",
    "debug-info.profraw": "merge --text input --debug-info=debug-info",
    "c.data": "gen --binary=c --perfdata=input --format=text -o -",
    "c.zstd": "gen --binary=c --perfdata=input --format=text -o -",
}
MADE_TEXTS = {
    "heap.yaml": "show --memory input",
    "c.few": "gen --binary=c --perfscript=input --format=text -o -",
    "c-probes.unsymbolized": "gen --binary=c-probes --unsymbolized-profile=input --format=text -o -",
    "rules": "merge --text --itanium-remapping-file=input instr/vtable.profraw",
    "renames": "merge --text -r input sample/flat.txt",
    "list": "merge --text -j 1 -f input",
    "hints": "prefetch --from=input -o -",
}
PROGRAMS = {
    "c": "gen --binary=input --perfscript=c.named --format=text -o -",
    "zstd/c": "annotate c.afdo --binary=input",
    "c-probes": "check c-probes.afdo --binary=input",
    "edited-shop": "match shop.profraw --old-binary=shop --binary=input -o matched",
    "covered": "cov export input -instr-profile=covered.profraw",
    "debug-info": "merge --text debug-info.profraw --debug-info=input",
    "binary": "merge --text binary.profraw --binary-file=input",
}


def name_of(path):
    return str(path.relative_to(FIXTURES))


def merge_command(path):
    if path.name == "symbols.txt":
        return f"merge --sample --prof-sym-list=input {path.with_name('flat.txt')}"
    return f"merge --text {'--sample' if path.parts[-2] == 'sample' else '--instr'} input"


def cut(path, command, n_cuts=None):
    """The whole file's run, and the others by size. An empty input has a meaning of its own."""
    sizes = range(1, Path(path).stat().st_size)
    sizes = sorted(random.Random(1).sample(sizes, min(n_cuts, len(sizes)))) if n_cuts else sizes
    whole, others = edited(path, [[size] for size in sizes], command)
    assert {trial.status for trial in others} <= {0, 1}
    return whole, dict(zip(sizes, others, strict=True))


def assert_cuts_are_named(whole, cuts, ends=()):
    """A cut may pass only if it loses nothing, or is at one of the `ends` of a whole profile."""
    wrong = [
        trial
        for size, trial in cuts.items()
        if not re.search(r"input: .*truncated", trial.messages)
        and not (trial.status == 0 and (trial.output_hash == whole.output_hash or size in ends))
    ]
    assert not wrong, f"{len(wrong)}, such as {wrong[0]} and {wrong[-1]}"


def change_bytes(path, command, n_trials, ranges=None):
    data = Path(path).read_bytes()
    rng = random.Random(f"{Path(path).name} {command}")

    def change():
        offset = rng.choice(rng.choice(ranges or [range(len(data))]))
        return offset, rng.choice([0, 1, 0x7F, 0x80, 0xFF, data[offset] ^ 1 << rng.randrange(8), rng.choice(data)])

    edits = [[len(data), *(n for _ in range(rng.choice([1, 1, 2, 4])) for n in change())] for _ in range(n_trials)]
    for trial in edited(path, edits, command)[1]:
        assert trial.status == 0 or (trial.status == 1 and trial.messages), trial
        assert "out of memory" not in trial.messages, trial


@pytest.mark.parametrize("path", [p for p in PROFILES if p.suffix not in TEXT_SUFFIXES], ids=name_of)
def test_a_binary_fixture_cut_at_any_length_is_called_truncated(path):
    data = path.read_bytes()
    whole, cuts = cut(path, merge_command(path))
    assert_cuts_are_named(whole, cuts, ends=[module.start() for module in re.finditer(re.escape(data[:8]), data)])
    assert all(trial.status == 1 for trial in cuts.values() if "truncated" in trial.messages)


@pytest.mark.parametrize("path", [p for p in PROFILES if p.suffix in TEXT_SUFFIXES], ids=name_of)
def test_a_text_fixture_cut_at_any_length_is_read_or_has_its_last_line_named(path):
    """Text has no end mark, so what is left may be a whole profile."""
    data = path.read_bytes()
    for size, trial in cut(path, merge_command(path))[1].items():
        if trial.status:
            assert re.search(r"input: line \d+: ", trial.messages), trial
            assert "truncated" in trial.messages or b"\n" not in data[:size], trial


@pytest.mark.parametrize("path", PROFILES, ids=name_of)
def test_a_fixture_with_changed_bytes_does_no_harm(path):
    change_bytes(path, merge_command(path), 100)
    if path.name != "symbols.txt":
        change_bytes(path, "merge input input -j 1 -o -", 30)
        change_bytes(path, "top --list=all input", 30)


@pytest.mark.parametrize("name", MADE_FILES)
def test_other_binary_files_cut_short_are_called_truncated(inputs, name):
    assert_cuts_are_named(*cut(name, MADE_FILES[name], n_cuts=500))


@pytest.mark.parametrize("name", MADE_TEXTS)
def test_other_text_cut_short_does_no_harm(inputs, name):
    cut(name, MADE_TEXTS[name], n_cuts=150)


@pytest.mark.parametrize("name", MADE_FILES | MADE_TEXTS)
def test_other_files_with_changed_bytes_do_no_harm(inputs, name):
    change_bytes(name, (MADE_FILES | MADE_TEXTS)[name], 200)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_damaged_program_does_no_harm(inputs, name):
    Path("c.named").write_text(Path("c.few").read_text().replace("/bin/c", "/bin/input"))
    assert_cuts_are_named(*cut(name, PROGRAMS[name], n_cuts=100))
    table = run("llvm-readelf-22", "-SW", name).out
    sections = re.findall(r"(?:debug_|llvm|pseudo|symtab|note)\S* +\w+ +\w{16} (\w+) (\w+)", table)
    ranges = [range(int(at, 16), int(at, 16) + int(size, 16)) for at, size in sections if int(size, 16)]
    headers = range(int(re.search(r"offset (0x\w+)", table)[1], 16), Path(name).stat().st_size)
    change_bytes(name, PROGRAMS[name], 300, [range(64), headers, headers, *ranges])
