"""The rules of merging, on generated raw profiles."""

import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from raw_profiles import IR, Function, name_chunks, raw_profile
from support import BUILD, profdata, profkit, run

CEILING = 2**64 - 3


def random_program(rng, with_bitmaps=False):
    """Programs share names, as binaries that link the same code do."""
    names = sorted(rng.sample(range(400), rng.randint(1, 200)))
    return [
        Function(
            f"_ZN{'common' * (n % 40)}{n}",
            n,
            [0] * (1 + n % 11),
            bytes(n % 3 * with_bitmaps),
            [[]] * (n % 7 == 0) * 2,
            [[]] * (n % 5 == 0),
        )
        for n in names
    ]


def random_run(rng, program):
    def count():
        return rng.choice([0, 0, 1, 2, rng.getrandbits(40)])

    def site(values):
        return [(value, 1 + count()) for value in rng.sample(values, rng.randint(0, min(4, len(values))))]

    return [
        replace(
            function,
            counters=[count() for _ in function.counters],
            bitmap=rng.randbytes(len(function.bitmap)),
            calls=[site([None, None, *range(min(5, len(program)))]) for _ in function.calls],
            sizes=[site(range(8)) for _ in function.sizes],
        )
        for function in program
    ]


def write_files(contents):
    names = [f"{index:05}.profraw" for index in range(len(contents))]
    for name, data in zip(names, contents, strict=True):
        Path(name).write_bytes(data)
    return names


def counters_in(text):
    records = [[line for line in record.splitlines() if line[0] not in "#:"] for record in text.strip().split("\n\n")]
    return {
        lines[0]: list(map(int, lines[3 : 3 + int(lines[2])]))
        for lines in records
        if len(lines) > 3 and lines[0][0] == "_"
    }


@pytest.mark.parametrize("seed", range(8))
def test_any_number_of_threads_gives_llvms_serial_bytes(seed):
    rng = random.Random(seed)
    programs = [random_program(rng, with_bitmaps=True) for _ in range(rng.randint(1, 4))]

    def module():
        number = rng.randrange(len(programs))
        return raw_profile(
            random_run(rng, programs[number]),
            flags=IR,
            base=rng.getrandbits(30) << 12,
            build_id=bytes([number + 1] * 20),
        )

    files = write_files([b"".join(module() for _ in range(rng.choice([1, 1, 2]))) for _ in range(40)])
    for name in rng.sample(files, 6):
        profdata("merge", name, "-o", "converted")
        Path("converted").replace(name)
    flags = ["--sparse"] * (seed % 2)
    expected = profdata("merge", *flags, "-j", 1, *files, "-o", "theirs")
    for threads in (1, 2, 7):
        result = profkit("merge", "--llvm-version=22", *flags, "-j", threads, *files)
        assert (result.stdout, result.err) == (Path("theirs").read_bytes(), expected.err)


@pytest.mark.parametrize("version", range(4, 12))
def test_every_width_and_byte_order_of_a_version_reads_alike(version):
    rng = random.Random(version)
    program = random_program(rng, with_bitmaps=version >= 9)
    runs = [random_run(rng, program) for _ in range(3)]
    expected = profdata("merge", "--text", "-j", 1, *write_files([raw_profile(r, flags=IR) for r in runs])).out
    for bits in (32, 64):
        for order in "<>":
            files = [
                raw_profile(r, version, bits, order, IR, rng.getrandbits(19) << 12, b"twenty bytes of id..")
                for r in runs
            ]
            assert profkit("merge", "--text", *write_files(files)).out == expected


def test_weights_multiply_in_a_mix_of_versions():
    rng = random.Random(1)
    program = random_program(rng)
    runs = [(rng.randint(1, 9), random_run(rng, program)) for _ in range(16)]
    files = write_files([raw_profile(r, 4 + index % 8, flags=IR) for index, (_, r) in enumerate(runs)])
    Path("list").write_text("".join(f"{weight},{name}\n" for (weight, _), name in zip(runs, files, strict=True)))
    expected = {
        function.name: [sum(weight * r[index].counters[i] for weight, r in runs) for i in range(len(function.counters))]
        for index, function in enumerate(program)
    }
    assert counters_in(profkit("merge", "--text", "-f", "list").out) == expected


@pytest.mark.parametrize("as_text", [False, True])
def test_a_value_new_to_a_site_is_weighted_too(as_text):
    """llvm-profdata gives 7 or 70, by the order of the inputs."""
    first, second = write_files([raw_profile([Function("f", 1, [1], sizes=[[value]])]) for value in [(1, 1), (2, 7)]])
    if as_text:
        profkit("merge", "--text", second, "-o", second)
    assert "\n2:70\n1:1\n" in profkit("merge", "--text", first, f"--weighted-input=10,{second}").out


def test_a_weight_leaves_a_hot_mark_a_mark():
    Path("hot").write_text(f"_f\n1\n2\n{2**64 - 1}\n0\n")
    result = profkit("merge", "--text", "--weighted-input=2,hot")
    assert (counters_in(result.out), result.err) == ({"_f": [2**64 - 1, 0]}, "")


def test_a_text_record_does_not_inherit_the_bitmap_before_it():
    Path("in").write_text("f\n1\n1\n1\n$1\n0x3\ng\n1\n1\n1\n")
    assert profkit("merge", "--text", "in", "in").err == ""
    assert profkit("show", "--text", "--all-functions", "in").out.count("Bitmap Bytes") == 1


@pytest.mark.parametrize("threads", [1, 3])
def test_counts_saturate_with_one_warning(threads):
    (name,) = write_files([raw_profile([Function("_f", 1, [2**56, 1] * 9), Function("_g", 1, [1])])])
    result = profkit("merge", "--text", "-j", threads, *[name] * 300)
    assert counters_in(result.out) == {"_f": [CEILING, 300] * 9, "_g": [300]}
    assert result.err == f"warning: {name}: _f: counter overflow\n"


@pytest.mark.parametrize("first", [2**62, 2**63, CEILING, 2**64 - 1])
def test_large_counts_among_small_ones_in_indexed_files(first):
    Path("text").write_text("".join(f"_f{n}\n1\n2\n{first if n == 7 else n}\n1\n" for n in range(20)))
    profdata("merge", "text", "-o", "in")
    ours, theirs = (tool("merge", "--text", "-j", 1, "in", "in", "in") for tool in (profkit, profdata))
    assert (ours.out, "overflow" in ours.err) == (theirs.out, "overflow" in theirs.err)


def test_of_two_conflicting_functions_the_first_stays_on_any_number_of_threads():
    padding = [Function(f"_pad{n}", 1, [0]) for n in range(3000)]  # so that the second file is read sooner
    slow, quick = raw_profile([*padding, Function("_f", 1, [1, 2])]), raw_profile([Function("_f", 1, [5])])
    files = write_files([slow, quick] * 10)
    results = [profkit("merge", "--text", "--sparse", "-j", threads, *files) for threads in (1, 8)]
    assert counters_in(results[0].out) == {"_f": [10, 20]}
    assert [line.split(": ")[1] for line in results[0].err.splitlines()] == [files[1]]
    assert (results[0].out, results[0].err) == (results[1].out, results[1].err)


def test_more_binaries_than_the_cache_holds():
    numbers = [*range(1100), *range(0, 1100, 3)]
    files = write_files([raw_profile([Function("_main", 1, [1, 2]), Function(f"_f{n}", 1, [n])]) for n in numbers])
    expected = {"_main": [len(numbers), 2 * len(numbers)]} | {f"_f{n}": [n * k] for n, k in Counter(numbers).items()}
    for threads in (1, 3):
        assert counters_in(profkit("merge", "--text", "-j", threads, *files).out) == expected


def test_a_file_of_very_many_modules():
    (name,) = write_files([b"".join(raw_profile([Function(f"_f{n}", 1, [n])]) for n in range(600))])
    assert counters_in(profkit("merge", "--text", name, name).out) == {f"_f{n}": [2 * n] for n in range(600)}


def test_a_swift_name_is_no_bitmap_size():
    Path("in").write_text("f\n1\n1\n1\n$s4main\n1\n1\n1\n")
    assert profkit("show", "--covered", "in").out == "f\n$s4main\n"


def test_the_hash_table_has_llvms_order_around_each_resizing():
    rng = random.Random(2)
    for size in (1, 2, 3, 4, 7, 12, 23, 24, 47, 48, 49, 95, 96, 191, 192, 800):
        names = [f"{'shared' * rng.randrange(4)}{n}" for n in range(size)]
        (name,) = write_files([raw_profile([Function(name, 1, [1]) for name in names])])
        profdata("merge", name, "-o", "theirs")
        assert profkit("merge", "--llvm-version=22", name).stdout == Path("theirs").read_bytes(), size


def test_threads_that_share_one_files_names_report_its_first_fault():
    rng = random.Random(3)
    functions = [Function(f"{rng.getrandbits(400):x}", 1, [n]) for n in range(3000)]
    sound, names = raw_profile(functions), name_chunks(functions, 50)
    chunks = [sound.index(names) + len(name_chunks(functions[:n], 50)) for n in (1000, 2800)]
    # Byte 3 of a chunk is in its sizes, and byte 100 in its compressed names.
    for places in ([chunks[1] + 100], [chunks[0] + 100, chunks[1] + 3], [chunks[0] + 3, chunks[1] + 100]):
        damaged = bytearray(sound)
        for place in places:
            damaged[place] ^= 0xFF
        Path("in").write_bytes(damaged)
        serial, shared = (profkit("merge", "-j", threads, "in", status=1) for threads in (1, 4))
        assert "damaged" in serial.err and shared.err == serial.err


def test_a_large_output_is_the_same_on_any_number_of_threads():
    (name,) = write_files([raw_profile([Function(f"f{n}", n, [n % 3] * (1 + n % 20)) for n in range(20000)])])
    profdata("merge", name, "-o", "theirs")
    for threads in (1, 4):
        assert profkit("merge", "--llvm-version=22", "-j", threads, name).stdout == Path("theirs").read_bytes()
        profkit("merge", "--llvm-version=22", "-j", threads, name, "-o", "ours")  # first new, then replaced
        assert Path("ours").read_bytes() == Path("theirs").read_bytes()
        status = Path("ours").stat()
        assert status.st_blocks * 512 < status.st_size + 4 * status.st_blksize, "room is reserved past the end"


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("apart", ["not at all", "in chunks", "in files", "in text"])
def test_two_names_with_one_md5_are_never_taken_for_one_function(threads, apart):
    one = "TEXTCOLLBYfGiJUETHQ4hAcKSMd5zYpgqf1YRDhkmxHkhPWptrkoyz28wnI9V0aHeAuaKnak"  # found by Marc Stevens
    other = one.replace("4hAc", "4hEc")
    first, second = Function(one, 1, [5]), Function(other, 1, [7])
    contents = {
        "not at all": [raw_profile([first, second])],
        "in chunks": [raw_profile([first, second], per_chunk=1)],
        "in files": [raw_profile([first]), raw_profile([second])],
        "in text": [raw_profile([first]), f"{other}\n1\n1\n7\n".encode()],
    }
    message = profkit("merge", "-j", threads, *write_files(contents[apart]), status=1).err
    assert "have the same MD5" in message and one in message and other in message


def test_threads_that_get_far_ahead_of_the_first_inputs_names_give_the_serial_bytes():
    large = raw_profile([Function(f"large{n}", 1, [n]) for n in range(20000)])
    files = write_files([large, *(raw_profile([Function(f"small{n % 7}", 1, [n])]) for n in range(300))])
    serial = profkit("merge", "-j", 1, *files).stdout
    for threads in (2, 3):
        assert profkit("merge", "-j", threads, *files).stdout == serial


def test_threads_that_help_with_one_anothers_names_give_the_serial_bytes():
    """The programs share some chunks of names, and one file has a damaged copy of a shared chunk."""
    common = [Function(f"common{n}", 1, [n]) for n in range(500)]
    programs = [common[: 100 * p] + [Function(f"own{p}_{n}", 1, [n]) for n in range(1500)] for p in range(1, 6)]
    damaged = bytearray(raw_profile(programs[0]))
    damaged[damaged.index(name_chunks(common[:50], 50)) + 20] ^= 0xFF
    files = write_files([raw_profile(program) for program in programs] * 2 + [bytes(damaged)] * 2)
    serial = profkit("merge", "--llvm-version=22", "--failure-mode=all", "-j", 1, *reversed(files))
    assert serial.err.count("damaged") == 2
    profdata("merge", "-j", 1, *files[:-2], "-o", "theirs")
    assert serial.stdout == Path("theirs").read_bytes()
    for threads in (3, 8, 32):
        shared = profkit("merge", "--llvm-version=22", "--failure-mode=all", "-j", threads, *reversed(files))
        assert (shared.stdout, shared.err) == (serial.stdout, serial.err)


@pytest.mark.parametrize("library", ["libprofkit.a", "libprofkit.so"])
def test_the_example_program_works_with_either_library(library):
    root = BUILD.parent
    dependencies = ["-lyaml", "-ldeflate", "-lm"] if library.endswith(".a") else [f"-Wl,-rpath,{BUILD}"]
    run(
        "gcc",
        "-std=c11",
        "-Wall",
        "-Werror",
        f"-I{root}/include",
        root / "examples/merge_and_count.c",
        BUILD / library,
        *dependencies,
        "-o",
        "example",
    )
    files = write_files([raw_profile([Function("f", 0xABC, [3, 4]), Function("g", 1, [1])])] * 2)
    assert run("./example", "f", "out", *files).out == "f (hash abc): 6 8\n"
    assert "Total count: 16" in profdata("show", "out").out


def test_an_indexed_file_of_many_windows_is_shown_and_merged_as_by_llvm():
    rng = random.Random(5)
    functions = [
        Function(
            f"{rng.getrandbits(rng.randrange(8, 600)):x}_{n}",
            rng.getrandbits(61 if n % 9 == 0 else 60),
            [rng.getrandbits(rng.randrange(1, 2 + n // 100)) for _ in range(rng.choice([1, 2, 8, 9, 10, 17, 40]))],
            calls=[[]] * (n % 13 == 0),
        )
        for n in range(4000)
    ]
    profdata("merge", *write_files([raw_profile(functions, flags=IR)]), "-o", "indexed")
    for flags in ([], ["--function=a1"], ["--function=_3999"], ["--all-functions", "--counts"]):
        assert profkit("show", *flags, "indexed").out == profdata("show", *flags, "indexed").out
    profdata("merge", "indexed", "indexed", "indexed", "-o", "theirs")
    for threads in (1, 3):
        ours = profkit("merge", "--llvm-version=22", "-j", threads, "indexed", "indexed", "indexed")
        assert ours.stdout == Path("theirs").read_bytes()
