"""One archive for every compiler, linker and kind of instrumentation."""

import re
import shutil
from pathlib import Path

import pytest
from runtime.helpers import (
    ARCHIVE,
    FRONT_END,
    IR,
    MCDC,
    PROGRAMS,
    Profile,
    build,
    compiled,
    files,
    library,
    play,
    read,
    runtime_flags,
)
from support import BUILD, CLANG_RELEASES, profdata, profkit, run

VERBOSE = {"LLVM_PROFILE_VERBOSE": "1"}
RELOCATION = ("-mllvm", "-runtime-counter-relocation")
BLOCK_COVERAGE = (*IR, "-mllvm", "-pgo-block-coverage")
TEMPORAL = (*IR, "-mllvm", "-pgo-temporal-instrumentation")
MODES = {
    "mcdc": MCDC,
    "mcdc-relocated": (*MCDC, *RELOCATION),
    "relocated": (*IR, *RELOCATION),
    "front-end-values": (*FRONT_END, "-mllvm", "-enable-value-profiling"),
    "front-end-bytes": (*FRONT_END, "-mllvm", "-enable-single-byte-coverage"),
    "entry-bytes": (*IR, "-mllvm", "-pgo-function-entry-coverage"),
    "block-bytes": BLOCK_COVERAGE,
    "temporal": TEMPORAL,
    "temporal-bytes": (*TEMPORAL, "-mllvm", "-pgo-block-coverage"),
    "atomic": (*IR, "-fprofile-update=atomic"),
    "no-static-nodes": (*IR, "-mllvm", "-vp-static-alloc=false"),
    "context-sensitive": ("-O2", "-fcs-profile-generate"),
}
each_kind = pytest.mark.parametrize("flags", [FRONT_END, IR], ids=["front-end", "ir"])


def merged_text(program, name, release, *flags):
    play(program, name=name)
    return profdata("merge", "--text", *flags, name, release=release).out


@each_kind
@pytest.mark.parametrize("release", [13, 14, 15, *CLANG_RELEASES])
def test_each_compiler_gets_the_profile_of_its_own_runtime(release, flags):
    ours, stock = build("small.c", flags, release), build("small.c", flags, release, runtime=())
    assert merged_text(ours, "ours", release) == merged_text(stock, "stock", release)
    assert Path("ours").read_bytes()[:16] == Path("stock").read_bytes()[:16]
    for _ in range(3):
        play(ours, "kill", "out/%m", status=-9)
    assert read(release=release).count() == 3000


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("release", [19, 22])
def test_each_mode_gets_the_profile_of_the_stock_runtime(release, mode):
    ours, stock = build("small.c", MODES[mode], release), build("small.c", MODES[mode], release, runtime=())
    assert merged_text(ours, "ours", release) == merged_text(stock, "stock", release)
    play(ours, "kill", status=-9)
    killed, finished = read(release=release), read("ours", release=release)
    assert (killed["decide"], killed["work"]) == (finished["decide"], finished["work"])
    assert any(killed["decide"].counters)
    assert any(killed["decide"].bitmap) == ("mcdc" in mode)


@pytest.mark.parametrize("flags", [MCDC, BLOCK_COVERAGE], ids=["bitmap", "bytes"])
def test_flags_merge_online_as_in_the_stock_runtime(flags):
    for name, runtime in ("ours", (ARCHIVE,)), ("stock", ()):
        for script in "decide 0 0", "decide 1 1", "work 1":
            play(build(flags=flags, runtime=runtime), script, f"{name}/%m", env={"IS_LLVM": 1})
    for function in "decide", "work":
        assert read(*files("ours"))[function] == read(*files("stock"))[function]


def test_each_temporal_run_is_a_trace_of_its_own():
    for script in "work 1 copy 1 1", "copy 1 1 work 1":
        play(build(flags=TEMPORAL), script, "out/%m")
    orders = [[name[11:] for name in trace if name[11:] in ("work", "copy_bytes")] for trace in read().traces]
    assert sorted(orders) == [["copy_bytes", "work"], ["work", "copy_bytes"]]


@pytest.mark.parametrize("release", [19, 22])
def test_vtables_are_named_across_runs(release):
    flags = (*IR, "-fno-rtti", "-fno-exceptions", "-mllvm", "-enable-vtable-value-profiling")
    keep = "--keep-vtable-symbols"
    ours, stock = build("shapes.cpp", flags, release), build("shapes.cpp", flags, release, runtime=())
    assert merged_text(ours, "ours", release, keep) == merged_text(stock, "stock", release, keep)
    play(ours, name="out/%m")
    play(ours, "kill", "out/%m", status=-9)
    assert read(release=release, flags=[keep])["count_corners"].sites[2] == [{"_ZTV6Square": 600, "_ZTV8Triangle": 200}]


@pytest.mark.parametrize(("mode", "option"), [("debug-info", "--debug-info"), ("binary", "--binary-file")])
@pytest.mark.parametrize("release", [19, 22])
def test_correlated_profiles(release, mode, option):
    flags = (*IR, "-g", "-mllvm", f"-profile-correlate={mode}", "-mllvm", "-disable-vp")
    program = build("small.c", flags, release)
    play(program, name="out/%m")
    play(program, "kill", "out/%m", status=-9)
    assert Profile(profdata("merge", "--text", f"{option}={program}", *files(), release=release).out).count() == 2000


LINKS = {
    "pie": ((), ()),
    "no-pie": ((), ("-no-pie",)),
    "static": ((), ("-static",)),
    "no-build-id": ((), ("-Wl,--build-id=none",)),
    "gc": (("-ffunction-sections", "-fdata-sections"), ("-Wl,--gc-sections",)),
    "lto": (("-flto",), ()),
    "thin-lto": (("-flto=thin",), ("-Wl,--gc-sections",)),
}


@each_kind
@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_each_link_survives_a_kill(linker, link, flags):
    compile_flags, link_flags = LINKS[link]
    program = build("small.c", (*flags, *compile_flags), link=(f"-fuse-ld={linker}", *link_flags))
    for _ in range(2):
        play(program, "kill", "out/%m", status=-9)
    assert read().count() == 2000


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_the_archive_may_come_first(linker):
    run("clang-22", *MCDC, f"-fuse-ld={linker}", ARCHIVE, compiled("small.c", MCDC), "-o", "program")
    play("./program", "kill", status=-9)
    profile = read()
    assert profile.count() == 1000
    assert any(profile["decide"].bitmap)


def link_with_a_crowded_last_page(flags):
    Path("crowd.ld").write_text("""SECTIONS {
        __llvm_prf_cnts : { *(__llvm_prf_cnts) . += 8; }
        .crowd : { QUAD(1) }
    } INSERT AFTER .data;""")
    run("clang-22", *flags, compiled("scenario.c", flags), ARCHIVE, "-Wl,-T,crowd.ld", "-o", "program")


def test_a_link_that_rules_out_mapping_writes_at_exit():
    link_with_a_crowded_last_page(IR)
    assert "at exit: the link's layout" in play("./program", "", "out/%m", env=VERBOSE, quiet=False).err
    for _ in range(2):
        play("./program", "work 100 call 0 1 5 fork work 10 end wait", "out/%m")
    assert (read().count(), read().calls()) == (220, {"target_000": 10})
    assert "%c cannot work" in play("./program", "", "%c.profraw", quiet=False).err


def test_counter_relocation_maps_any_link():
    link_with_a_crowded_last_page((*IR, *RELOCATION))
    play("./program", "work 100 fork work 10 raise 9 end wait raise 9", "out/p%c", status=-9)
    assert read().count() == 110


@pytest.mark.parametrize("releases", [(16, 22), (22, 16), (13, 16)])
@each_kind
def test_mixed_layouts_give_a_message(releases, flags):
    objects = compiled("small.c", flags, releases[0]), compiled("library.c", flags, releases[1])
    run("clang-22", *flags, *objects, ARCHIVE, "-o", "program")
    assert play("./program", quiet=False).err.count("rebuild them all with the same compiler") == 1
    assert files() == []


def test_a_few_foreign_records_among_many_give_the_message_too():
    for name, n in ("first", 40), ("middle", 4), ("last", 40):
        Path(f"{name}.c").write_text("".join(f"void {name}{i}(void) {{}}\n" for i in range(n)))
        run("clang-16" if name == "middle" else "clang-22", *FRONT_END, "-c", f"{name}.c")
    run("clang-22", *FRONT_END, compiled("small.c", FRONT_END), "first.o", "middle.o", "last.o", ARCHIVE)
    assert play("./a.out", quiet=False).err.count("rebuild them all with the same compiler") == 1
    assert files() == []


def test_the_user_can_name_llvm_18():
    """Without MC/DC, the objects of clang 19 are those of 18, so they can stand in."""
    by_flag = runtime_flags("--llvm-version=18")
    play(build("small.c", FRONT_END, 19, runtime=by_flag), name="by-flag")
    play(build("small.c", FRONT_END, 19), name="by-variable", env={"PROFKIT_LLVM_VERSION": "18.1"})
    for name in "by-flag", "by-variable":
        assert Path(name).read_bytes()[8] == 9
        assert Profile(profkit("merge", "--text", name).out).count() == 1000


@pytest.mark.parametrize("is_library", [False, True], ids=["executable", "library"])
@pytest.mark.parametrize(
    ("signature", "version"),
    [
        ("Ubuntu clang version 18.1.3 (1ubuntu1)", 9),
        ("rustc version 1.78.0 (9b00956e5 2024-04-29)", 9),
        ("rustc version 1.81.0 (eeb90cda1 2024-09-04)", 9),
        ("rustc version 1.82.0 (f6e511eec 2024-10-15)", 10),
        ("clang version 19.1.0", 10),
    ],
)
def test_llvm_18_is_known_by_its_signature(signature, version, is_library):
    """As above, clang 19 stands in."""
    Path("signature.s").write_text(f'.ident "{signature}"\n.section .note.GNU-stack,""\n')
    link = [*FRONT_END, "-s", "signature.s", compiled("small.c", (*FRONT_END, "-fno-ident"), 19), ARCHIVE]
    if is_library:
        run("clang-19", *link, "-shared", "-o", "libsmall.so")
        run("gcc", Path("libsmall.so").resolve())
    else:
        run("clang-19", *link)
    play("./a.out", name="p")
    assert Path("p").read_bytes()[8] == version
    assert Profile(profkit("merge", "--text", "p").out).count() == 1000


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_build_ids_are_recorded(release):
    program = build("small.c", FRONT_END, release, ("-Wl,--build-id=0x0123456789abcdef01",))
    play(program, name="out/%b.profraw")
    assert [path.name for path in files()] == ["0123456789abcdef01.profraw"]
    assert "0123456789abcdef01" in profdata("show", "--binary-ids", *files(), release=release).out


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_gcov_works_alongside(release):
    shutil.copy(PROGRAMS / "small.c", ".")
    run(f"clang-{release}", "--coverage", *FRONT_END, "small.c", ARCHIVE, "-o", "small")
    play("./small")
    assert read(release=release).count() == 1000
    run(f"llvm-cov-{release}", "gcov", *Path().glob("*.gcda"))
    assert re.search(r" 1000: +\d+: +sink = 1;", Path("small.c.gcov").read_text())


def test_sanitizers_work_alongside():
    play(build("small.c", (*IR, "-fsanitize=address,undefined")))
    assert read().count() == 1000


def test_a_program_without_counters_writes_nothing():
    run("clang-22", *FRONT_END, compiled("small.c", ()), ARCHIVE)
    play("./a.out")
    assert files() == []


def defined_symbols(archive):
    return set(run("nm", "--defined-only", "--extern-only", "--format=just-symbols", archive).out.split())


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_the_whole_interface_links_without_the_stock_runtime(release):
    stock = next(Path(run(f"clang-{release}", "-print-resource-dir").out.strip()).rglob("libclang_rt.profile*64.a"))
    not_for_programs = re.compile(r"_internal$|_default$|__llvm_write_")
    wanted = {
        name for name in defined_symbols(stock) if name.startswith("__llvm") and not not_for_programs.search(name)
    }
    assert len(wanted) > 40
    build("small.c", IR, release, (*(f"-Wl,-u,{name}" for name in sorted(wanted)), f"-Wl,-Map,{Path.cwd()}/map"))
    assert wanted <= defined_symbols(ARCHIVE)
    assert not re.search(r"libclang_rt\.profile\S*\(", Path("map").read_text())


@pytest.mark.parametrize("is_first", [False, True], ids=["last", "first"])
@pytest.mark.parametrize("is_library", [False, True], ids=["executable", "library"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_weak_declarations_and_weak_stubs_reach_the_runtime(linker, is_library, is_first):
    inputs = [compiled("weak.c", FRONT_END), ARCHIVE][:: -1 if is_first else 1]
    link = [*FRONT_END, f"-fuse-ld={linker}", "-Wl,--gc-sections,-Map,map", *inputs]
    if is_library:
        run("clang-22", *link, "-shared", "-o", "libweak.so")
        run("clang-22", Path("libweak.so").resolve())
    else:
        run("clang-22", *link)
    play("./a.out")
    assert read().count("step") == 1
    assert not re.search(r"libclang_rt\.profile\S*\(", Path("map").read_text())


def test_the_archive_needs_only_libc_and_exports_only_prctl_and_syscall():
    run("gcc", "-shared", "-nodefaultlibs", "-Wl,-z,defs,--whole-archive", ARCHIVE, "-Wl,--no-whole-archive", "-lc")
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", "a.out").out.split()
    assert [name for name in exported if not name.startswith(("__start_", "__stop_"))] == ["prctl", "syscall"]
    assert all(
        name.startswith(("__llvm", "pk_rt_", "profkit_rt_", "prctl", "syscall")) for name in defined_symbols(ARCHIVE)
    )
    used = set(run("nm", "-u", "--format=just-symbols", ARCHIVE).out.split())
    assert "memcpy" in used
    assert not used & {"abort", "exit", "__assert_fail", "calloc", "free", "syscall"}


@each_kind
@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_a_library_and_its_program_share_a_plain_name(release, flags):
    for name, runtime in ("ours", (ARCHIVE,)), ("stock", ()):
        script = f"work 5 dlopen {library(flags, release, runtime=runtime)} 7"
        play(build(flags=flags, release=release, runtime=runtime), script, name)
    ours, stock = read("ours", release=release), read("stock", release=release)
    assert (ours.count(), ours.count("library_work")) == (5, 7)
    assert ours.pop("late_work").counters == [1]  # LLVM's runtime has finished before destructors run
    assert all(ours[name] == stock[name] for name in ours.keys() - {"after_main"})


@pytest.mark.parametrize(("in_program", "in_library"), [((ARCHIVE,), ()), ((), (ARCHIVE,))])
def test_a_module_with_the_stock_runtime_can_share_the_file(in_program, in_library):
    script = f"dlopen {library(runtime=in_library)} 7 dlclose work 5"
    play(build(runtime=in_program), f"{script} {script}")
    assert (read().count(), read().count("library_work")) == (10, 14)


def test_flags_name_the_archive():
    assert runtime_flags() == runtime_flags("--clang")
    assert runtime_flags("--archive") == (str(ARCHIVE),)
    assert "exclude each other" in profkit("flags", "--clang", "--rustc", status=1).err
    assert "no operands" in profkit("flags", "rustc", status=1).err
    assert "LLVM 13 or later" in profkit("flags", "--llvm-version=12", status=1).err


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_the_flags_link_the_runtime_even_as_one_argument(linker):
    play(build("small.c", link=(f"-fuse-ld={linker}",), runtime=(" ".join(runtime_flags()),)), "kill", status=-9)
    assert read().count() == 1000


def test_flags_find_an_installed_archive():
    for directory in "usr/bin", "usr/lib":
        Path(directory).mkdir(parents=True)
    shutil.copy(BUILD / "profkit", "usr/bin")
    assert "build or install it" in run("usr/bin/profkit", "flags", status=1).err
    shutil.copy(ARCHIVE, "usr/lib")
    assert run("usr/bin/profkit", "flags", "--archive").out == f"{Path('usr/lib').resolve() / ARCHIVE.name}\n"
    Path("usr").rename("my usr")
    assert "a shell would split" in run("my usr/bin/profkit", "flags", status=1).err


def test_the_make_recipe():
    shutil.copy(PROGRAMS / "small.c", ".")
    run(
        "make",
        "small",
        "CC=clang-22",
        "CFLAGS=-fprofile-generate",
        "LDFLAGS=-fprofile-generate",
        f"LDLIBS={' '.join(runtime_flags())}",
    )
    play("./small", "kill", status=-9)
    assert read().count() == 1000


def test_the_cmake_recipe():
    Path("CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.21)
        project(small C)
        add_executable(small {PROGRAMS / "small.c"})""")
    settings = "-DCMAKE_C_FLAGS=-fprofile-generate", f"-DCMAKE_C_STANDARD_LIBRARIES={' '.join(runtime_flags())}"
    run("cmake", "-B", "build", "-GNinja", *settings, env={"CC": "clang-22"})
    run("cmake", "--build", "build")
    play("build/small", "kill", status=-9)
    assert read().count() == 1000
