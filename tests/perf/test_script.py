"""The reader of `perf script` text."""

import random

import pytest

from perf.recordings import read


def mmap(pid, start, path="/bin/app", identity="08:01 77 0", protection="r-xp"):
    return f"PERF_RECORD_MMAP2 {pid}/{pid}: [{start:#x}(0x2000) @ 0x1000 {identity}]: {protection} {path}\n"


MAPPED = mmap(5, 0x7000)
BRANCHES = "0x7020/0x7010/P/-/-/0  0x9999/0x7018/M/-/-/3/COND/NON_SPEC_CORRECT_PATH "
TRANSLATED = "401020>401010 ->401018"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"    7010 {BRANCHES}\n", [f"401010 {TRANSLATED}"]),
        (f" {BRANCHES}\n", [f"- {TRANSLATED}"]),
        ("  7010 0x7020/0x7010 0x9999/0x7018\n", [f"401010 {TRANSLATED}"]),
        (f"12\n 7010 {BRANCHES}\n 7010 {BRANCHES}\n", [f"12x 401010 {TRANSLATED}", f"401010 {TRANSLATED}"]),
        (f"\n\t 7010\n\t 8100\n {BRANCHES}\n", [f"401010 @401010 @402100 {TRANSLATED}"]),
        (f"3\n    7010\n    8100\n {BRANCHES}\n", [f"3x 401010 @401010 @402100 {TRANSLATED}"]),
        ("    7010\n    7011\n", ["401010", "401011"]),
        ("\t7010\n\t7011\n\n\t7012\n", ["401010 @401010 @401011", "401012 @401012"]),
        (f"    7011\n    7010 {BRANCHES}\n", ["401011", f"401010 {TRANSLATED}"]),
        (" 7010 0x7020/0x7010/P/-/-/0/COND/SPEC_WRONG_PATH 0x7030/0x7010/P/-/-/0//-\n", ["401010 401030>401010"]),
        ("# a comment\n  sh 5 1.5: PERF_RECORD_EXIT(5:5):(1:1)\n    7010\n", ["401010"]),
    ],
)
def test_forms_of_sample(text, expected):
    result = read(MAPPED + text)
    assert (result.samples, result.err) == (expected, "")


def test_text_as_people_save_it():
    text = f"{MAPPED}2\n\t7010\n\t8100\n {BRANCHES}\n\n  7010 {BRANCHES}\n"
    expected = read(text).out
    for variant in ["\ufeff" + text, text.replace("\n", "\r\n"), text.replace("\n", " \t\n"), text.rstrip()]:
        assert read(variant).out == expected
    assert read(text, piped=True).out == expected
    assert "UTF-16" in read(text.encode("utf-16"), status=1).err


def test_several_processes_at_different_addresses():
    mappings = MAPPED + mmap(6, 0x17000) + mmap(6, 0x27000, protection="r--p")
    assert read(mappings + "  7001\n  17002\n  27003\n").samples == ["401001", "401002"]
    assert read(mappings + "  7001\n  17002\n", 6).samples == ["401002"]


def test_samples_that_name_their_process():
    text = MAPPED + mmap(6, 0x7000, "/bin/other") + "  5 7001\n  6 7002\n  5/9 7003\n  15\n\t7004\n\n  6/6\n\t7005\n"
    assert read(text).samples == ["401001", "401003", "401004 @401004"]
    assert read(text, 5).samples == ["401001", "401003"]


def test_a_mapping_after_a_prefix_with_a_build_id_and_a_space_in_its_name():
    text = "   app  5  1.25: " + mmap(5, 0x7000, "/my dir/my app", "<aabb>") + "  7001\n"
    assert read(text, binary="my app").samples == ["401001"]
    assert read(text, binary="renamed", build_id="aabb").samples == ["401001"]
    assert "build id aabb, but my app has cc" in read(text, binary="my app", build_id="cc", status=1).err


def test_the_kernel():
    text = "PERF_RECORD_MMAP -1/0: [0xffffffff9a000000(0x1000) @ 0xffffffff9a000000]: x [kernel.kallsyms]_text\n"
    assert read(text + " ffffffff9a000008\n", "kernel", binary="vmlinux").samples == ["401008"]


def test_without_mappings_addresses_stand_as_they_are():
    result = read("  401010 0x401020/0x401010/P/-/-/0\n")
    assert result.samples == ["401010 401020>401010"] and "no mmap event names app" in result.err
    assert "--show-mmap-events" in read(f"  7010 {BRANCHES}\n", status=1).err


def test_a_line_cut_inside_a_number_is_left_out():
    result = read(f"{MAPPED}  7010 {BRANCHES}\n  7010 0x7020/0x7010/P/-/-/0  0x7020/0x701")
    assert (len(result.samples), result.tally["unreadable"]) == (1, 1) and "input: line 3: cut" in result.err


def test_other_text_is_refused_with_the_right_command():
    refusal = read("  app 5 1.25: 250000 cpu-clock:u: 7010 main+0x10 (/bin/app)\n", status=1).err
    assert "input: line 1:" in refusal and "-F ip,brstack" in refusal


def test_call_stacks_printed_as_file_offsets_are_reported():
    assert "give the perf.data itself" in read(f"{MAPPED}\t1010\n\t2100\n {BRANCHES}\n").err


LIBRARY, OTHER = "0a1b2c3d" * 5, "ff" * 20


def test_addresses_that_start_with_a_build_id():
    text = (
        " 401001 0x401002/0x401003/P/-/-/0\n"
        f"3\n\t{LIBRARY}:0x401010\n\t{OTHER}:0x401011\n\t0x401012\n"
        f" {LIBRARY}:0x401020/{LIBRARY}:0x401010/P/-/-/0 0x401021/{LIBRARY}:0x401022/P/-/-/0\n"
        f" {OTHER}:0x401030 {OTHER}:0x401031/{OTHER}:0x401032/P/-/-/0\n"
    )
    library = read(text, build_id=LIBRARY)
    assert (library.samples, library.err) == (["3x 401010 @401010 @- @- 401020>401010 ->401022"], "")
    program = read(text, build_id="1234")
    assert (program.samples, program.err) == (["401001 401002>401003", "3x - @- @- @401012 ->- 401021>-"], "")
    assert "no address has the build id of app" in read(text.splitlines()[-1], build_id="1234", status=1).err


def test_a_build_id_that_first_appears_late_is_not_mixed_with_the_main_program():
    text = f"# {'.' * 1000}\n" * 10_000 + f" 401001\n {LIBRARY}:0x401002\n"
    assert "line 10002: the binary's build id first appears here" in read(text, build_id=LIBRARY, status=1).err


def test_the_newest_mapping_of_an_address_explains_a_sample_without_a_process():
    rng, pages, text, expected = random.Random(1), {}, "", []
    for pid in range(1, 2000):
        page = rng.randrange(1, 1000)
        pages |= {page: 0x401000, page + 1: 0x402000}
        sampled = rng.randrange(1, 1000)
        text += mmap(pid, page << 12) + f" {page + 1 << 12:x} {(sampled << 12) + 8:#x}/0x0/P\n"
        expected.append(f"402000 {pages[sampled] + 8:x}>-" if sampled in pages else "402000 ->-")
    assert read(text).samples == expected
