"""The reader of perf.data, on recordings built here and on those of perf itself."""

import random
import re
import struct
from pathlib import Path

import pytest
from support import BUILD, run

from perf.recordings import (
    ADDR,
    ANY_BRANCH,
    BRANCHES,
    CALLCHAIN,
    CPU,
    ID,
    IDENTIFIER,
    IP,
    PERIOD,
    RAW,
    READ,
    ROUND,
    STREAM_ID,
    TID,
    TIME,
    attributes,
    branch_stack,
    build_id_record,
    deferred_sample,
    deferred_stack,
    directory_form,
    execute,
    file_form,
    fork,
    kernel_mapping,
    mapping,
    pipe_form,
    read,
    record,
    sample,
    trailer,
    words,
)

HERE, THERE = 0x555500001000, 0x7F0000001000
SIMPLE = [mapping(1, HERE), sample(1, HERE + 0x10, (HERE + 0x20, HERE + 0x10), (THERE, HERE + 0x18))]
SIMPLE_SAMPLES = ["401010 401020>401010 ->401018"]


@pytest.mark.parametrize("form", [file_form, pipe_form])
@pytest.mark.parametrize("piped", [False, True])
def test_both_forms_from_a_file_and_from_a_pipe(form, piped):
    result = read(form(*SIMPLE, sample(1, THERE)), piped=piped)
    assert (result.samples, result.tally["outside"], result.err) == (SIMPLE_SAMPLES, 1, "")


def test_each_process_has_its_own_addresses():
    recording = file_form(
        mapping(1, HERE),
        mapping(2, THERE),
        mapping(3, HERE, "/bin/other"),
        *(sample(pid, address + pid) for pid in (1, 2, 3) for address in (HERE, THERE)),
    )
    assert read(recording).samples == ["401001", "401002"]
    only_second = read(recording, 2)
    assert (only_second.samples, only_second.tally["other"]) == (["401002"], 4)


def test_a_fork_inherits_mappings_and_an_exec_drops_them():
    recording = file_form(
        mapping(1, HERE),
        fork(1, 2),
        sample(2, HERE + 1),
        execute(2),
        sample(2, HERE + 2),
        sample(1, HERE + 3),
        fork(1, 1),
        sample(1, HERE + 4),
        fork(9, 1),
        sample(1, HERE + 5),
    )
    assert read(recording).samples == ["401001", "401003", "401004"]


def test_another_file_takes_only_the_addresses_that_it_covers():
    probes = [sample(1, HERE + offset) for offset in (0x7FF, 0x800, 0x17FF, 0x1800)]
    recording = file_form(mapping(1, HERE), mapping(1, HERE + 0x800, "/lib/x.so", size=0x1000), *probes)
    assert read(recording).samples == ["4017ff", "402800"]


def test_data_mappings_and_code_moved_to_huge_pages_change_nothing():
    recording = file_form(mapping(1, HERE), mapping(1, THERE, protection=1), mapping(1, HERE, "//anon"), SIMPLE[1])
    assert read(recording).samples == SIMPLE_SAMPLES


def test_a_segment_mapped_in_pieces():
    pieces = mapping(1, HERE, size=0x1000), mapping(1, THERE, offset=0x2000, size=0x5000)
    recording = file_form(*pieces, sample(1, HERE + 8), sample(1, THERE + 8), sample(1, THERE + 0x1000))
    assert read(recording).samples == ["401008", "402008"]


@pytest.mark.parametrize("start", [0, 0xFFFFFFFF9A000000])
def test_a_relocated_kernel_is_in_every_process(start):
    recording = file_form(kernel_mapping(start, 0xFFFFFFFF9A000000), sample(7, 0xFFFFFFFF9A000040), sample(8, HERE))
    result = read(recording, "kernel", binary="vmlinux", segment=("0xffffffff81000000", "0x200000", "0x1000"))
    assert result.samples == ["ffffffff81000040"]


@pytest.mark.parametrize(
    "recording",
    [
        file_form(mapping(1, HERE, build_id="aabb"), SIMPLE[1]),
        file_form(*SIMPLE, build_ids=build_id_record("/bin/app", "aabb")),
        pipe_form(build_id_record("/bin/app", "aabb", kind=67), *SIMPLE),
    ],
    ids=["mapping", "header", "pipe"],
)
def test_the_build_id_outranks_the_name(recording):
    assert read(recording, binary="renamed", build_id="aabb").samples == SIMPLE_SAMPLES
    assert read(recording, binary="dir/app").samples == SIMPLE_SAMPLES
    refusal = read(recording, build_id="ccdd", status=1).err
    assert re.search("input: wrong binary: .* build id aabb0*, but app has ccdd", refusal)


def test_a_binary_that_never_ran_is_told_what_did():
    recording = file_form(mapping(1, THERE, "/lib/libc.so.6"), *SIMPLE)
    assert "loaded tool; among the programs recorded: app;" in read(recording, binary="tool", status=1).err


def test_records_take_effect_in_the_order_of_their_times():
    recording = file_form(
        sample(2, HERE + 1, time=30),
        ROUND,
        fork(1, 2, time=20),
        mapping(1, HERE, time=10),
        execute(2, time=50),
        ROUND,
        sample(2, HERE + 3, time=60),
        sample(2, HERE + 2, time=40),
        ROUND,
    )
    assert read(recording).samples == ["401001", "401002"]


def test_unknown_records_and_their_attachments_are_skipped():
    trace = record(71, words(24, 0, 0, 0, 0)) + b"\xff" * 24
    tracing_data = record(66, struct.pack("<II", 16, 0)) + b"\xff" * 16
    result = read(
        pipe_form(record(40, words(1)), trace, record(99, b""), tracing_data, record(2, words(0, 5)), *SIMPLE)
    )
    assert (result.samples, result.tally["lost"], result.err) == (SIMPLE_SAMPLES, 5, "")


def test_every_field_before_the_branches_and_longer_attributes():
    fields = IDENTIFIER | IP | TID | TIME | ADDR | ID | STREAM_ID | CPU | PERIOD | READ | CALLCHAIN | RAW | BRANCHES
    event = attributes(fields | 1 << 40, ANY_BRANCH | 1 << 17, read_format=0x1F, size=256)
    counters, chain = words(2, *[9] * 8), words(3, 2**64 - 512, HERE + 4, THERE)
    content = words(7, HERE + 4) + trailer(1, 0) + words(0, 7, 0, 0, 1) + counters + chain
    content += struct.pack("<I12x", 12) + words(1, 99, HERE + 8, HERE + 4, 0) + words(1, 2, 3)
    mapped = record(10, mapping(1, HERE)[8:] + words(0, 0, 0, 0))
    result = read(file_form(mapped, record(9, content), events=[(event, [7])]))
    assert result.samples == ["401004 @401004 @- 401008>401004"]


def test_events_with_different_layouts_are_told_apart_by_id():
    events = [
        (attributes(IDENTIFIER | fields), [n]) for n, fields in enumerate([IP | TID, IP | TID | BRANCHES, TID], 1)
    ]
    samples = [words(2, HERE, 1) + branch_stack([(HERE + 1, HERE)]), words(1, HERE + 2, 1), words(3, 1)]
    result = read(file_form(mapping(1, HERE), *(record(9, content) for content in samples), events=events))
    assert (result.samples, result.tally["unreadable"]) == (["401000 401001>401000", "401002"], 1)


def test_amd_branches_that_were_only_speculated_are_left_out():
    branches = [(HERE + n, HERE, speculation << 24 | 1 << 20) for n, speculation in enumerate([2, 1, 3], 1)]
    result = read(file_form(mapping(1, HERE), sample(1, HERE, *branches, (0, 0))))
    assert result.samples == ["401000 401001>401000 401003>401000 ->-"]


@pytest.mark.parametrize("branch_type", [1 << 4, 1 << 11 | 1])
def test_a_stack_of_only_some_branches_is_not_taken_for_a_path(branch_type):
    result = read(file_form(*SIMPLE, events=[(attributes(branch_type=branch_type), [])]))
    assert result.samples == ["401010"] and "only some kinds of branch" in result.err


def compressed(records, piece_bytes, is_padded):
    stream = run("zstd", "-c", stdin=b"".join(records)).stdout
    pieces = [stream[at : at + piece_bytes] for at in range(0, len(stream), piece_bytes)]
    return [record(83, words(len(p)) + p + bytes(-len(p) % 8)) if is_padded else record(81, p) for p in pieces]


@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("piece_bytes", [13, 60000])
def test_compressed_records(piece_bytes, is_padded):
    records = [mapping(1, HERE), *(sample(1, HERE + n % 0x2000, *[(HERE, HERE + 1)] * 9) for n in range(9000))]
    assert read(file_form(*compressed(records, piece_bytes, is_padded))).out == read(file_form(*records)).out


def test_copies_of_a_stack_may_shrink_a_thousand_times():
    """As they do with `perf record -z --call-graph dwarf,65528`."""
    stack = bytes(65000)
    samples = (record(9, words(HERE) + trailer(1, n) + words(0) + stack) for n in range(1, 4501))
    recording = file_form(*compressed([mapping(1, HERE), *samples], 60000, False))
    assert 4500 * len(stack) > max(256 << 20, 1000 * len(recording))
    assert read(recording).tally["taken"] == 4500


def test_deferred_call_stacks_join_their_samples():
    records = [
        mapping(1, HERE, time=1),
        deferred_sample(HERE + 1, 7, time=2),
        deferred_sample(HERE + 2, HERE + 8, time=3),
        deferred_stack(7, HERE + 1, HERE + 16, time=6),
        deferred_sample(HERE + 3, 9, time=4),
        deferred_sample(HERE + 4, 7, time=5),
        deferred_stack(9, HERE + 3, time=7),
    ]
    result = read(file_form(*records, events=[(attributes(IP | TID | TIME | CALLCHAIN), [])]))
    assert sorted(result.samples) == ["401001 @401001 @401010", "401002", "401003 @401003", "401004 @401001 @401010"]
    assert result.err == ""


def test_no_sample_is_lost_while_waiting_for_its_call_stack():
    samples = [deferred_sample(HERE, n, time=2 + n) for n in range(5000)]
    events = [(attributes(IP | TID | TIME | CALLCHAIN), [])]
    assert read(file_form(mapping(1, HERE, time=1), *samples, events=events)).tally["taken"] == 5000


def test_the_files_of_a_directory_are_merged_by_time():
    """The process moves the binary again and again, on another processor than those that sample it. The files are
    larger than what is held for sorting."""
    files = [[] for _ in range(5)]
    for n in range(120):
        start = HERE + n * 0x10000
        files[n % 5].append(mapping(1, start, time=10 * n + 1))
        files[(n + 1 + n % 3) % 5].append(sample(1, start + n, time=10 * n + 2))
        files[n % 5] += [sample(2, 0, *[(1, 2)] * 2700, time=10 * n + 3)] * 2
    assert read(directory_form([], *files)).samples == [f"{0x401000 + n:x}" for n in range(120)]


def test_a_cut_file_of_a_directory_costs_only_its_own_end():
    first = [mapping(1, HERE, time=1), sample(1, HERE + 1, time=2), sample(1, HERE + 2, time=3)[:-4]]
    result = read(directory_form(first, [sample(1, HERE + 3, time=4), sample(1, HERE + 4, time=5)]))
    assert result.samples == ["401001", "401003", "401004"]
    assert re.search(r"input: data\.0: offset 0x\w+: truncated", result.err)


def test_the_header_of_a_directory_is_not_taken_for_all_of_it():
    assert "give the directory" in read(bytes(directory_form()["data"]), status=1).err


MANY = [mapping(1, HERE, time=1), *(sample(1, HERE + n, (HERE, HERE + n), time=2 + n) for n in range(4))]


def test_a_cut_recording_gives_the_samples_before_the_cut():
    whole = file_form(*MANY, build_ids=build_id_record("/bin/app", "aabb"))
    expected, first_sample, sample_bytes = read(whole).samples, whole.index(MANY[1]), len(MANY[1])
    for size in range(1, len(whole), 13):
        n_whole = min((size - first_sample) // sample_bytes, len(expected))
        result = read(whole[:size], status=0 if n_whole > 0 else 1)
        assert re.search(r"input: offset 0x\w+: truncated", result.err), size
        if n_whole > 0:
            assert result.samples == expected[:n_whole] and f"using the {n_whole} samples before" in result.err


@pytest.mark.parametrize(
    "damage", [bytes(8), b"\xff" * 8, record(9, words(HERE, 1, 9, 2**60)), record(81, b"junk" * 4)]
)
def test_damage_is_placed_and_what_came_before_is_kept(damage):
    recording = file_form(*MANY, damage, sample(1, HERE, time=99))
    result = read(recording)
    place = int(re.search(r"offset (0x\w+): damaged", result.err)[1], 16)
    assert len(result.samples) == 4 and 0 <= place - recording.index(MANY[-1]) - len(MANY[-1]) <= len(damage)


def test_a_recording_that_perf_never_finished():
    recording = bytearray(file_form(*MANY))
    recording[48:56] = bytes(8)
    result = read(recording)
    assert len(result.samples) == 4 and "the recorder did not finish it" in result.err


def test_no_changed_byte_crashes_the_reader():
    generator = random.Random(1)
    records = [*MANY, fork(1, 2), execute(2), ROUND]
    wholes = (
        file_form(*records, build_ids=build_id_record("/a", "aa")),
        pipe_form(*records, *compressed(MANY, 99, True)),
    )
    for _ in range(80):
        recording = bytearray(generator.choice(wholes))
        for _ in range(generator.randint(1, 4)):
            recording[generator.randrange(8, len(recording))] = generator.choice([0, 1, 0x80, 0xFF])
        assert read(recording, status=None, piped=generator.random() < 0.3).returncode in (0, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"\x7fELF\2\1\1\0", "is an ELF"), (b"2ELIFREP" + bytes(99), "big-endian")],
)
def test_other_files_are_named_for_what_they_are(content, cause):
    assert cause in read(content, status=1).err


def test_memory_does_not_follow_the_size_of_a_piped_recording():
    Path("main.c").write_text("int main(void) { return 0; }")
    run("gcc", "-g", "main.c", "-o", "app")
    Path("start").write_bytes(pipe_form(mapping(1, HERE, time=1)))
    Path("more").write_bytes(sample(1, THERE, *[(THERE, THERE)] * 40, time=2) * 10000)
    gen = f"ulimit -d 100000; exec {BUILD / 'profkit'} gen --binary=app --perfdata=- -o out"
    result = run("sh", "-c", f"cat start {'more ' * 30} | ({gen})", status=1)
    assert "none of the 300,000 samples is in the code" in result.err


BUSY = """
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
int main(void) {
    int is_parent = fork() != 0;
    while (clock() < CLOCKS_PER_SEC / 10)
        for (volatile int i = 0; i < 100000; i++) continue;
    if (is_parent) wait(0);
}
"""


@pytest.mark.parametrize("flags", ["-o perf.data", "-z -o perf.data", "--buildid-mmap -o perf.data", "-o - >perf.data"])
def test_perf_itself_agrees_on_what_it_recorded(flags):
    Path("app.c").write_text(BUSY)
    run("gcc", "-O1", "-pie", "-fPIE", "app.c", "-o", "app")
    if run("sh", "-c", f"perf record -N -e cpu-clock:u {flags} sh -c './app & ./app; wait'", status=None).returncode:
        pytest.skip("perf cannot record here")
    address, size = re.search(r"(\w+) (\w+) T main", run("nm", "-S", "app").out).groups()
    result = read(Path("perf.data").read_bytes(), segment=(f"0x{address}", f"0x{address}", f"0x{size}"))
    script = run("perf", "script", "-i", "perf.data", "-F", "ip,sym,symoff").out
    expected = [f"{int(address, 16) + int(offset, 16):x}" for offset in re.findall(r" main\+(\w+)", script)]
    assert len(expected) > 20 and sorted(result.samples) == sorted(expected)
    assert (result.tally["samples"], result.err) == (len(script.splitlines()), "")
