"""Raw profiles that hold only counters. The oracles are llvm-profdata and the same program built as usual."""

import random
import re
import shutil
import struct
from pathlib import Path

import pytest
from support import BUILD, debuginfod_server, profdata, profkit, run

SOURCE = Path(__file__).with_name("counted.cpp")
IR = ["-fprofile-generate", "-mllvm", "-disable-vp"]
COVERAGE = ["-fprofile-instr-generate", "-fcoverage-mapping"]
MCDC = [*COVERAGE, "-fcoverage-mcdc"]
FILE_FLAG = {"debug-info": "--debug-info", "binary": "--binary-file"}
KINDS = list(FILE_FLAG)
LIBRARY = "int library_sum(int n) { int total = 0; while (n--) total += n; return total; }\n"


def build(name, kind, *flags, release=22, source=SOURCE):
    correlate = ["-mllvm", f"-profile-correlate={kind}"] if kind else []
    if kind and release < 18:
        correlate = ["-mllvm", "-debug-info-correlate"]
    run(f"clang-{release}", "-g", "-Wl,--build-id", source, *correlate, *(flags or IR), "-o", name)
    return name


def runs(program, *sizes):
    names = [f"{program}-{size}.profraw" for size in sizes]
    for name, size in zip(names, sizes, strict=True):
        run(f"./{program}", size, env={"LLVM_PROFILE_FILE": name})
    return names


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("llvm-readelf-22", "--notes", program).out)[1]


def publish(program, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program, path)


def file_by_id(program):
    publish(program, f"debug/.build-id/{build_id(program)[:2]}/{build_id(program)[2:]}.debug")


def text(*arguments, **options):
    result = profkit("merge", "--text", *arguments, **options)
    assert "main" in result.out and not result.err
    return result.out


@pytest.mark.parametrize(
    ("release", "kind", "flags"),
    [
        (16, "debug-info", IR),
        (19, "debug-info", IR),
        (19, "binary", COVERAGE),
        (22, "debug-info", [*IR, "-O2"]),
        (22, "debug-info", [*IR, "-gdwarf-4", "-no-pie", "-fuse-ld=lld-22"]),
        (22, "debug-info", [*IR, "-mllvm", "-pgo-block-coverage"]),
        (22, "debug-info", [*IR, "-mllvm", "-pgo-temporal-instrumentation"]),
        (22, "binary", [*COVERAGE, "-fuse-ld=lld-22", "-ffunction-sections", "-Wl,--gc-sections"]),
        (22, "binary", ["-fprofile-generate", "-O2"]),
    ],
)
def test_the_output_has_llvms_bytes(release, kind, flags):
    arguments = [f"{FILE_FLAG[kind]}={build('app', kind, *flags, release=release)}", *runs("app", 3, 10, 25)]
    profdata("merge", "-j", 1, *arguments, "-o", "theirs", release=release)
    assert not profkit("merge", *arguments, f"--llvm-version={release}", "-o", "ours").err
    if release == 16:  # its buckets are in the order of a hash table
        assert text("ours") == text("theirs")
    else:
        assert Path("ours").read_bytes() == Path("theirs").read_bytes()


@pytest.mark.parametrize("flags", [["-gsplit-dwarf", "-c"], ["-gz", "-c"]])
def test_split_and_compressed_debug_information(flags):
    run("clang-22", "-fprofile-generate", "-gz", build("app.o", "debug-info", *IR, *flags), "-o", "app")
    assert text("--debug-info=app", *runs("app", 9)) == text(*runs(build("plain", None), 9))


def test_a_stripped_program_leads_to_its_debug_file():
    expected = text(f"--debug-info={build('app', 'debug-info')}", *runs("app", 4))
    run("llvm-objcopy-22", "--only-keep-debug", "app", "app.debug")
    run("llvm-objcopy-22", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
    assert text("--debug-info=app", "app-4.profraw") == expected == text("--debug-info=app.debug", "app-4.profraw")


def test_mcdc_bitmaps_are_kept_where_llvm_drops_them():
    arguments = [f"--binary-file={build('app', 'binary', *MCDC)}", *runs("app", 2, 9)]
    assert text(*arguments) == text(*runs(build("plain", None, *MCDC), 2, 9))
    assert "Bitmap" in text(*arguments)
    assert "Bitmap" not in profdata("merge", "--text", *arguments).out


@pytest.mark.parametrize("kind", KINDS)
def test_each_module_gets_its_own_file(kind):
    Path("library.c").write_text(LIBRARY)
    for name, way in (("app", kind), ("plain", None)):
        build(f"lib{name}.so", way, *IR, "-shared", "-fPIC", source="library.c")
        build(name, way, *IR, "-Wl,--no-as-needed", f"./lib{name}.so")
    raws, expected = runs("app", 5, 8), text(*runs("plain", 5, 8))
    assert "library_sum" in expected
    flag = FILE_FLAG[kind]
    assert text(f"{flag}=app", f"{flag}=libapp.so", *raws) == expected
    assert build_id("libapp.so") in profkit("merge", "--text", f"{flag}=app", *raws, status=1).err
    file_by_id("app")
    file_by_id("libapp.so")
    assert text("--debug-file-directory=none", "--debug-file-directory=debug", *raws) == expected


def test_weights_threads_and_ordinary_inputs():
    raws = runs(build("app", "debug-info"), *range(1, 30))
    plain = runs(build("plain", None), *range(1, 30))
    expected = text(*plain, f"--weighted-input=5,{plain[3]}", plain[0])
    for threads in (1, 4):
        assert text("--debug-info=app", "-j", threads, *raws, f"--weighted-input=5,{raws[3]}", plain[0]) == expected


def test_the_program_is_read_once():
    raws = runs(build("app", "debug-info"), *range(8))
    file_by_id("app")
    command = [BUILD / "profkit", "merge", "-j", 4, "--debug-file-directory=debug", *raws, "-o", "out"]
    run("strace", "-f", "-e", "trace=open,openat", "-o", "trace", *command)
    assert Path("trace").read_text().count(".debug") == 1


def test_debuginfod():
    expected = text(f"--debug-info={build('app', 'debug-info')}", *runs("app", 6))
    other = runs(build("other", "binary"), 6)
    publish("app", f"served/buildid/{build_id('app')}/debuginfo")
    with debuginfod_server("served") as env:
        profkit("merge", "--text", "--correlate=debug-info", "app-6.profraw", env=env, status=1)
        assert not Path("cache").exists()
        assert text("--debuginfod", "--correlate=debug-info", "app-6.profraw", env=env) == expected
        assert build_id("other") in profkit("merge", "--text", "--debuginfod", *other, env=env, status=1).err


@pytest.mark.parametrize("kind", KINDS)
def test_counters_alone_are_refused_with_the_flags_that_help(kind):
    raws = runs(build("app", kind), 3)
    message = profkit("merge", *raws, "-o", "out", status=1).err
    assert all(flag in message for flag in (*FILE_FLAG.values(), "--debug-file-directory", "--debuginfod"))
    assert not Path("out").exists()
    other = next(flag for way, flag in FILE_FLAG.items() if way != kind)
    assert FILE_FLAG[kind] in profkit("merge", f"{other}=app", *raws, "-o", "out", status=1).err


@pytest.mark.parametrize("kind", KINDS)
def test_another_build_is_named_with_both_ids(kind):
    raws = runs(build("app", kind), 3)
    arguments = [f"{FILE_FLAG[kind]}={build('rebuilt', kind, *IR, '-Wl,--build-id=0x12345678')}", *raws, "-o", "out"]
    message = profkit("merge", *arguments, status=1).err
    assert all(word in message for word in (raws[0], "rebuilt", build_id("app"), "12345678"))
    assert not Path("out").exists()
    profdata("merge", *arguments)


def test_without_build_ids_the_sizes_must_agree():
    build("app", "binary", *IR, "-Wl,--build-id=none")
    build("other", "binary", *COVERAGE, "-Wl,--build-id=none")
    raws = runs("app", 3)
    assert text("--binary-file=other", "--binary-file=app", *raws) == text("--binary-file=app", *raws)
    assert "bytes of counters" in profkit("merge", "--text", "--binary-file=other", *raws, status=1).err
    shutil.copy("app", "twin")
    assert "or of another" in profkit("merge", "--binary-file=app", "--binary-file=twin", *raws, status=1).err
    assert "no build id" in profkit("merge", "--text", "--debug-file-directory=.", *raws, status=1).err


def test_files_that_describe_nothing():
    raws = runs(build("app", "debug-info"), 3)
    build("plain", None)
    build("bare", None, "-O0")
    for file, cause in (("plain", "describes no counters"), ("bare", "not an instrumented"), (raws[0], "ELF")):
        assert cause in profkit("merge", "--text", f"--debug-info={file}", *raws, status=1).err


def edit_section(program, section, edit):
    run("llvm-objcopy-22", f"--dump-section={section}=section", program, "copy")
    data = bytearray(Path("section").read_bytes())
    edit(data)
    Path("section").write_bytes(data)
    run("llvm-objcopy-22", f"--update-section={section}=section", program, "edited")


def test_warnings_are_limited():
    def misplace(records):
        for index in range(3):
            struct.pack_into("<Q", records, 64 * index + 16, 1 << 40)

    raws = runs(build("app", "binary"), 3)
    edit_section("app", "__llvm_covdata", misplace)
    for limit, n_listed in ((0, 3), (1, 1)):
        flag = f"--max-debug-info-correlation-warnings={limit}"
        message = profkit("merge", "--text", "--binary-file=edited", flag, *raws).err
        assert message.count("is left out") == n_listed
        assert ("2 more warnings" in message) == (limit == 1)


@pytest.mark.parametrize("section", ["__llvm_covdata", "__llvm_covnames"])
def test_damaged_sections(section):
    rng = random.Random(1)
    raws = runs(build("app", "binary", *MCDC), 3)

    def flip(data):
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)

    n_refused = 0
    for _ in range(25):
        edit_section("app", section, flip)
        result = profkit("merge", "--text", "--binary-file=edited", *raws, status=None)
        assert result.returncode == 0 or (result.returncode == 1 and "edited" in result.err), result.err
        n_refused += result.returncode
    assert n_refused


def test_a_profile_cut_short_is_left_out():
    (good,) = runs(build("app", "debug-info"), 3)
    data = Path(good).read_bytes()
    cuts = [f"cut-{size}" for size in range(1, len(data))]
    for size, name in enumerate(cuts, 1):
        Path(name).write_bytes(data[:size])
    result = profkit("merge", "--text", "--failure-mode=all", "--debug-info=app", good, *cuts)
    assert result.out == text("--debug-info=app", good)
    assert result.err.count("truncated") == len(cuts)


@pytest.mark.parametrize("flags", [[], ["--detailed-summary", "--show-prof-sym-list"], ["--show-format=yaml"]])
def test_show(flags):
    shutil.copy(SOURCE, "it's.cpp")
    Path("sub").mkdir()
    Path("sub/library.c").write_text(LIBRARY)
    build("app", "debug-info", *IR, "sub/library.c", source="it's.cpp")
    assert profkit("show", "--debug-info=app", *flags).out == profdata("show", "--debug-info=app", *flags).out
