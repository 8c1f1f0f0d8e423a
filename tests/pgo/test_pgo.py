"""`profkit pgo` on small projects, which know nothing of it."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import BUILD, OWN_PROFILE, PROFKIT, profkit, run

LIBRARY = """
static long step(long x) { return x % 1000 == 7 ? x / 3 + 1 : x * 5 + 3; }
long churn(long n) {
    long x = 1;
    for (long i = 0; i < n; i++) x = step(x) & 0xfffffff;
    return x;
}
"""
MAIN = """
#include <stdio.h>
#include <stdlib.h>
long churn(long n);
int main(int argc, char **argv) { return printf("%ld\\n", churn(argc > 1 ? atol(argv[1]) : 0)) < 0; }
"""
# It overrides all that the environment or the command line could say, and its library is a shared one.
MAKEFILE = """
override CC = {cc}
override CFLAGS = -O2 -Wall -Werror -fPIC -MMD {flags}
app: main.o libchurn.so
\t$(CC) main.o -L. -lchurn -Wl,-rpath,'$$ORIGIN' -o $@
libchurn.so: churn.o
\t$(CC) -shared churn.o -o $@
-include *.d
"""
TRAIN = "--train=./app 100000"


def compiler(name):
    run(name, "--version")
    return shutil.which(name)


def write_project(cc="clang-22", flags="", launcher=""):
    Path("churn.c").write_text(LIBRARY)
    Path("main.c").write_text(MAIN)
    Path("Makefile").write_text(MAKEFILE.format(cc=f"{launcher} {compiler(cc)}", flags=flags))


def pgo(*arguments, env=None, program=PROFKIT, **options):
    # Hidden, or Cargo would take its files for the package's, and build again once they are gone.
    Path(".tmp").mkdir(exist_ok=True)
    result = run(
        program, "pgo", *arguments, env=OWN_PROFILE | {"TMPDIR": Path(".tmp").resolve()} | (env or {}), **options
    )
    assert not [*Path(".tmp").glob("profkit-*"), *Path().rglob("*.profkit-*")]
    return result


def is_instrumented(path):
    return bool(re.search(rb"__llvm_prf_cnts|__gcov_", Path(path).read_bytes()))


def has_hot_code(path):
    """Only a profile makes clang and gcc put these functions in a section for hot code."""
    return b".text.hot" in Path(path).read_bytes()


@pytest.mark.parametrize(
    ("cc", "method", "profile"),
    [
        ("clang-22", "auto", "pgo.profdata"),
        ("clang-22", "instr", "pgo.profdata"),
        ("clang-22", "cs-instr", "pgo.profdata"),
        ("clang-16", "auto", "pgo.profdata"),
        ("clang-14", "cs-instr", "pgo.profdata"),
        ("gcc", "auto", "pgo.gcda"),
    ],
)
def test_a_make_project_that_is_up_to_date(cc, method, profile):
    write_project(cc)
    run("make")
    expected = run("./app", "999").out
    assert not has_hot_code("churn.o")
    result = pgo("--build=make -j2", TRAIN, f"--method={method}")
    assert has_hot_code("churn.o") and not is_instrumented("app") and not is_instrumented("libchurn.so")
    assert run("./app", "999").out == expected
    assert Path(profile).exists() and f": {profile}\n" in result.out
    assert re.search(r"Built with it: (app libchurn.so|libchurn.so app)\n", result.out)
    assert "warning" not in result.err
    run("make", "--question")
    if method == "cs-instr":
        assert "churn" in profkit("show", "--showcs", "--all-functions", profile).out


@pytest.mark.parametrize(("cc", "method"), [("clang-22", "lines"), ("clang-22", "probes"), ("gcc", "lines")])
def test_sampling_finds_the_library_that_ran(cc, method):
    write_project(cc, flags="" if cc == "gcc" else "-Rpass-analysis=sample-profile")
    result = pgo("--build=make && cp libchurn.so copy.so", "--train=./app 60000000", f"--method={method}")
    assert len(re.findall(r"(?m)^\w+\.so: [\d,]+ samples", result.err)) == 1
    assert "churn" in profkit("top", "pgo.afdo").out
    assert has_hot_code("churn.o") if cc == "gcc" else re.search(r"churn.c.*Applied [1-9]\d* samples", result.err)


@pytest.mark.parametrize(("generator", "cc"), [("Ninja", "clang-22"), ("Unix Makefiles", "gcc")])
@pytest.mark.parametrize("is_configured", [True, False])
def test_a_cmake_project_outside_the_current_directory(generator, cc, is_configured, monkeypatch):
    Path("source").mkdir()
    monkeypatch.chdir("source")
    write_project()
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nset(CMAKE_C_FLAGS -O2)\n"
        "add_library(churn STATIC churn.c)\nadd_executable(app main.c)\ntarget_link_libraries(app churn)\n"
    )
    build = f"cmake -B ../out -G '{generator}' -DCMAKE_C_COMPILER={compiler(cc)} && cmake --build ../out"
    if is_configured:
        run("sh", "-c", build)
        build = "cmake --build ../out"
    assert "warning" not in pgo(f"--build={build}", "--train=../out/app 100000").err
    assert has_hot_code("../out/libchurn.a") and not is_instrumented("../out/app")
    remembered = [Path("../out/CMakeCache.txt"), *Path("../out").rglob("*.cmake")]
    assert not [path for path in remembered if re.search("gcov|fprofile|rt.profile", path.read_text())]
    assert "Building" not in run("cmake", "--build", "../out").out


def test_cmake_installs_the_last_build():
    write_project()
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.15)\nproject(app C)\nset(CMAKE_C_FLAGS -O2)\n"
        "add_library(churn SHARED churn.c)\n"
        "add_executable(app main.c)\ntarget_link_libraries(app churn)\ninstall(TARGETS churn DESTINATION lib)\n"
    )
    run(
        "cmake", "-B", "out", "-G", "Ninja", f"-DCMAKE_C_COMPILER={compiler('gcc')}", "-DCMAKE_INSTALL_PREFIX=installed"
    )
    pgo("--build=ninja -C out install", "--train=out/app 9; touch -r out/libchurn.so trained")
    assert Path("out/libchurn.so").stat().st_mtime - Path("trained").stat().st_mtime >= 1  # CMake's resolution
    assert not is_instrumented("installed/lib/libchurn.so")


def write_cargo_project():
    if not shutil.which("cargo"):
        pytest.skip("Cargo is not installed")
    for name, text in {
        "Cargo.toml": '[package]\nname="app"\nversion="0.1.0"\nedition="2021"\n[dependencies]\nchurn={path="churn"}\n',
        ".cargo/config.toml": '[build]\nrustflags=["--cfg", "configured", "--emit=llvm-ir"]\n',
        "build.rs": "fn main() {}\n",
        "src/main.rs": "#[cfg(configured)]\n"
        'fn main() { println!("{}", churn::churn(std::env::args().count() as u64)); }',
        "churn/Cargo.toml": '[package]\nname="churn"\nversion="0.1.0"\nedition="2021"\n',
        "churn/src/lib.rs": "#[inline(never)]\npub fn churn(n: u64) -> u64 {\n"
        "(0..n * 5000).fold(1, |x, _| if x % 1000 == 7 { x / 3 } else { (x * 5 + 3) & 0xffffff }) }\n",
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


CARGO = ["cargo", "build", "--release", "--offline"]


def test_a_cargo_project_with_flags_of_its_own():
    write_cargo_project()
    run(*CARGO)
    app = "target/release/app"
    measure = "--measure=cargo run --release --offline"
    result = pgo(f"--build={' '.join(CARGO)}", f"--train={app}", measure, "--runs=6")
    assert "Compiling" not in result.err.partition(": measuring")[2] and "script" not in result.out
    (code,) = Path("target/release/deps").glob("churn-*.ll")
    assert '!"function_entry_count", i64 1}' in code.read_text() and not is_instrumented(app)
    assert "build_script" not in profkit("show", "--all-functions", "pgo.profdata").out
    assert "-Cprofile-use=" in result.out and "warning: only" not in result.err
    assert "Compiling" not in run(*CARGO).err


def test_cargo_replaces_what_a_failure_left():
    write_cargo_project()
    pgo(f"--build={' '.join(CARGO)}", "--train=false", status=1)
    assert is_instrumented("target/release/app")
    run(*CARGO)
    assert not is_instrumented("target/release/app")


def test_ccache_neither_answers_nor_remembers():
    if not shutil.which("ccache"):
        pytest.skip("ccache is not installed")
    write_project(launcher=f"env CCACHE_DIR={Path('cache').resolve()} ccache")
    run("make")
    pgo("--build=make", TRAIN)
    assert has_hot_code("churn.o")
    run("make", "-B")
    assert not has_hot_code("churn.o") and not is_instrumented("app")


def test_an_object_without_source_stays_as_it_was():
    write_project()
    run("make")
    Path("churn.c").unlink()
    Path("churn.d").unlink()
    before = Path("churn.o").stat().st_mtime_ns
    pgo("--build=make", TRAIN)
    assert Path("churn.o").stat().st_mtime_ns == before


def test_one_command_with_a_response_file_in_a_directory_with_spaces(monkeypatch):
    Path("it's here").mkdir()
    monkeypatch.chdir("it's here")
    write_project()
    Path("words").write_text("-O2 main.c churn.c -o app")
    result = pgo("--build=clang-22 @words", TRAIN, "-o", "my profile")
    assert "churn" in profkit("top", "my profile").out
    flags = re.findall(r"build with (.*)", result.out)[-1]
    run("sh", "-c", f"clang-22 -O2 -c churn.c {flags}")
    assert has_hot_code("churn.o")


def test_the_compiler_can_be_chosen():
    write_project()
    build = "--build=gcc -O2 -c main.c -o tool.o && make"
    assert "left no counts" in pgo(build, TRAIN, status=1).err
    pgo(build, TRAIN, "--compiler=clang")
    assert has_hot_code("churn.o")


@pytest.mark.parametrize("cc", ["clang-22", "gcc"])
def test_lto_reaches_into_a_static_library(cc):
    write_project(cc)
    Path("Makefile").write_text(
        f"CC = {compiler(cc)}\nCFLAGS = -O2 -Werror\napp: main.o churn.o\n"
        "\tar rc libchurn.a churn.o\n\t$(CC) main.o libchurn.a -o $@\n"
    )
    hot_calls = "for (long i = 0; i < 99999; i++) argc += !churn(i % 3);"
    Path("main.c").write_text(MAIN.replace("{ return", f"{{ {hot_calls} return"))
    pgo("--build=make", TRAIN)
    expected = run("./app", "999").out
    n_calls = run("objdump", "-d", "app").out.count("<churn>\n")
    assert "-flto" in pgo("--build=make", TRAIN, "--lto").out
    assert run("objdump", "-d", "app").out.count("<churn>\n") < n_calls and run("./app", "999").out == expected
    assert "<churn>:" in run("objdump", "-d", "libchurn.a").out


def test_lto_with_cmake_spares_a_file_that_refuses_it():
    write_project()
    Path("apart.c").write_text("int apart(void) { return 1; }")
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nset(CMAKE_C_FLAGS -O2)\n"
        "add_library(churn STATIC churn.c)\nadd_library(apart STATIC apart.c)\n"
        "target_compile_options(apart PRIVATE -fno-lto)\n"
        "add_executable(app main.c)\ntarget_link_libraries(app churn apart)\n"
    )
    run("cmake", "-B", "out", "-G", "Ninja", f"-DCMAKE_C_COMPILER={compiler('clang-22')}")
    pgo("--build=ninja -C out", "--train=out/app 100000", "--lto")
    assert b".llvm.lto" in Path("out/libchurn.a").read_bytes()
    assert b".llvm.lto" not in Path("out/libapart.a").read_bytes()
    assert run("out/app", "0").out == "1\n"


def test_lto_with_an_old_clang_names_the_release_that_it_needs():
    write_project("clang-16")
    assert "nor clang before 18" in pgo("--build=make", TRAIN, "--lto", status=1).err
    run("make")
    assert not is_instrumented("app")


# ---- Flags that give way ----


def also_compile(command):
    write_project("gcc")
    Path("clear.c").write_text("struct big { char bytes[400]; };\nvoid clear(struct big *p) { *p = (struct big){0}; }")
    return f"--build=make && {command} -O2 -c clear.c -o clear.o"


@pytest.mark.parametrize(("flag", "calls_memset"), [("", True), ("-ffreestanding", False), ("-fno-builtin", False)])
def test_code_without_a_c_library_gets_no_call_of_memset(flag, calls_memset):
    pgo(also_compile(f"gcc {flag}"), TRAIN)
    assert ("memset" in run("nm", "-u", "clear.o").out) == calls_memset


def test_a_gcc_for_another_processor_gets_no_flag_for_x86():
    pgo(also_compile(compiler("aarch64-linux-gnu-gcc")), TRAIN)
    assert has_hot_code("churn.o")


def test_a_file_that_asks_for_unrolling_keeps_it():
    pgo(also_compile("gcc -funroll-loops"), "--train=./app 60000000", "--method=lines")
    assert b"-fno-unroll-loops" in Path("churn.o").read_bytes()
    assert b"-fno-unroll-loops" not in Path("clear.o").read_bytes()


# ---- Layout ----

LONG_TRAIN = "--train=if grep -q 'TracerPid:.0' /proc/self/status; then ./app 100000; else ./app 600000000; fi"


def lay_out(train=LONG_TRAIN, **options):
    """The sanitized recorder would take too few samples."""
    return pgo("--build=make", train, "--layout", program=BUILD / "profkit", **options)


@pytest.mark.parametrize("cc", ["clang-22", "gcc"])
def test_layout_rewrites_what_ran(cc):
    run("llvm-bolt-22", "--version")
    write_project(cc, flags="-g" if cc == "gcc" else "")
    run("make")
    expected = run("./app", "999").out
    result = lay_out()
    assert "Laid out libchurn.so" in result.err and "--emit-relocs" in result.out
    assert b".note.bolt_info" in Path("libchurn.so").read_bytes() and run("./app", "999").out == expected
    run("make", "--question")


def test_a_layout_that_breaks_the_training_is_undone():
    run("llvm-bolt-22", "--version")
    write_project()
    result = lay_out(f"{LONG_TRAIN} && ! grep -q bolt_info libchurn.so", status=1)
    assert "the layout is undone" in result.err and "Laid out" not in result.err
    assert b"bolt_info" not in Path("libchurn.so").read_bytes() and has_hot_code("churn.o")
    run("./app", "999")
    run("make", "--question")


def test_a_short_recording_lays_nothing_out():
    """It gets from none to a dozen samples, with the machine's load."""
    write_project()
    result = pgo("--build=make", "--train=./app 50000000", "--layout", status=1)
    assert "left too few samples" in result.err or "left no samples in a program" in result.err
    assert b"bolt_info" not in Path("libchurn.so").read_bytes()


def path_without_bolt():
    Path(".bin").mkdir()
    for name in "make", "as", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold":
        if shutil.which(name):
            Path(".bin", name).symlink_to(shutil.which(name))
    return {"PATH": Path(".bin").resolve()}


# The profile makes both functions hot, but only the order puts the callee behind its caller.
CALLEE_FIRST = LIBRARY.replace("static", '__attribute__((noinline, visibility("hidden")))')


@pytest.mark.parametrize(("cc", "linker"), [("gcc", "bfd"), ("clang-22", "bfd"), ("gcc", "gold"), ("gcc", "lld")])
def test_without_bolt_the_linker_orders_the_functions(cc, linker):
    run(f"ld.{linker}", "--version")
    write_project(cc, flags="-fno-toplevel-reorder" if cc == "gcc" else "")
    Path("churn.c").write_text(CALLEE_FIRST)
    Path("Makefile").write_text(Path("Makefile").read_text().replace("-o $@", f"-fuse-ld={linker} -o $@"))
    run("make")
    expected = run("./app", "999").out
    assert re.findall(r"(?m) (churn|step)$", run("nm", "-n", "libchurn.so").out) == ["step", "churn"]
    result = lay_out(env=path_without_bolt())
    assert re.findall(r"(?m) (churn|step)$", run("nm", "-n", "libchurn.so").out) == ["churn", "step"]
    assert f"--linker={linker}" in result.out and run("./app", "999").out == expected
    run("make", "--question")


def test_without_bolt_mold_is_refused():
    run("ld.mold", "--version")
    write_project("gcc")
    Path("Makefile").write_text(Path("Makefile").read_text().replace("-o $@", "-fuse-ld=mold -o $@"))
    result = lay_out(env=path_without_bolt(), status=1)
    assert "mold takes no order" in result.err and has_hot_code("churn.o")


# ---- Measuring ----


@pytest.mark.parametrize(("test", "verdict"), [("!", "Faster: "), ("", "SLOWER with the profile: ")])
def test_measuring_takes_turns_with_both_builds(test, verdict):
    write_project(flags="-g -grecord-command-line")
    has_profile = "grep -q fprofile-use libchurn.so"
    measure = f"./app 1; {has_profile}; echo $? >>turns; if {test} {has_profile}; then sleep 0.3; fi"
    result = pgo("--build=make", TRAIN, f"--measure={measure}", "--runs=6", "--method=instr")
    assert "".join(Path("turns").read_text().split()) == "0" + "1001" * 3
    median, low, high = map(float, re.search(verdict + r"(\S+) times .*: (\S+) to (\S+)\)", result.out).groups())
    assert low <= median <= high
    run("sh", "-c", has_profile)


def test_noise_is_not_called_a_speedup():
    write_project()
    # Whichever build goes first in a pair is slow.
    measure = "./app 1; if rm flip 2>/dev/null; then sleep 0.3; else touch flip; fi"
    assert "No speed-up" in pgo("--build=make", TRAIN, f"--measure={measure}", "--runs=6", "--method=instr").out


def test_measuring_with_a_command_that_builds_is_refused():
    write_project()
    result = pgo("--build=make", TRAIN, "--measure=make -B && ./app", status=1)
    assert "the optimised build is lost" in result.err and "Built with it" not in result.out


def test_measuring_another_program_is_refused():
    write_project()
    result = pgo("--build=clang-22 -O2 main.c churn.c -o app", TRAIN, "--measure=ls", status=1)
    assert "measuring: 'ls' runs no program that the build made" in result.err


# ---- Failures ----


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--build=exit 3", TRAIN], "step 1, building for training: 'exit 3' ended with status 3"),
        (["--build=true", TRAIN], "the build ignored the flags: 'true' compiled nothing"),
        (["--build=clang-22 main.c churn.c -o app", TRAIN], "the build does not optimise"),
        (["--build=make", "--train=true"], "step 3, making the profile: 'true' left no counts"),
        (["--build=make", "--train=true", "--method=lines"], "'true' left no samples"),
        (["--build=gcc -O2 main.c churn.c", TRAIN, "--method=probes"], "with gcc, --method can only be instr or lines"),
        (["--build=gcc -O2 -s main.c churn.c -o app", TRAIN, "--method=lines"], "the build strips its programs"),
        (["--build=test -e app || make", TRAIN, "--method=instr"], "building with the profile: the build ignored"),
        (["--build=make", TRAIN, "--lto", "--compiler=rustc"], "set lto in the profile of Cargo.toml"),
        (["--build=make && ! grep -q llvm.lto main.o", TRAIN, "--lto"], "with --lto, which not every project"),
        (["--build=make", TRAIN, "-o", ".tmp"], "this is no regular file"),
        (["--build=exit 3", TRAIN, "-o", "missing/profile"], "missing: there is no such directory"),
        (["--build=make", TRAIN, "--runs=9"], "--runs needs --measure"),
        (["--build=make", "-j8"], "unknown"),
        (["--build=make"], "--build and --train are needed"),
    ],
)
def test_errors(arguments, message):
    write_project()
    assert message in pgo(*arguments, status=1).err


def test_a_file_that_the_last_build_skips_is_named():
    write_project()
    build = "(test -e main.o || clang-22 -O2 -c main.c -o main.o) && clang-22 -O2 -c churn.c -o churn.o"
    build += " && clang-22 -fprofile-generate main.o churn.o -o app"
    assert "did not make main.o again" in pgo(f"--build={build}", TRAIN, "--method=instr").err


def test_a_compiler_server_is_named():
    write_project()
    shutil.copy(shutil.which("env"), "sccache")
    result = pgo("--build=./sccache clang-22 -O2 main.c churn.c -o app", TRAIN, status=1)
    assert "it compiles through sccache" in result.err and not is_instrumented("app")


def test_make_replaces_what_a_failure_left():
    write_project()
    result = pgo("--build=make", "--train=exit 4", status=1)
    assert "step 2, training: 'exit 4' ended with status 4" in result.err and is_instrumented("app")
    run("make")
    assert not is_instrumented("app") and not is_instrumented("libchurn.so")


def test_an_interrupted_build_leaves_nothing_behind():
    write_project()
    command = [PROFKIT, "pgo", "--build=make -s && echo ready && exec sleep 100", TRAIN]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": os.getcwd()}) as process:
        assert b"ready\n" in process.stderr
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 1
    assert not list(Path().glob("profkit-*"))
    run("make")
    assert not is_instrumented("app")


def test_a_closed_pipe_leaves_nothing_behind():
    write_project()
    command = [PROFKIT, "pgo", "--build=make -s", "--train=read line; ./app 9 >/dev/null"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, env=os.environ | {"TMPDIR": os.getcwd()}) as process:
        assert b"== Step 2: training\n" in process.stderr
        process.stderr.close()
        process.stdin.close()
        assert process.wait(60) == -signal.SIGPIPE
    assert not list(Path().glob("profkit-*"))
    run("make")
    assert not is_instrumented("app")


def test_gccs_profile_does_not_replace_coverage_data():
    write_project("gcc")
    Path("coverage").mkdir()
    for name in "main.gcda", "main.gcno":
        Path("coverage", name).write_text("mine")
    assert "needs a directory of its own" in pgo("--build=make", TRAIN, "-o", ".", status=1).err
    assert Path("coverage/main.gcda").read_text() == "mine"
    for _ in range(2):
        pgo("--build=make", TRAIN, "-o", "own/")


def test_a_daemon_of_the_build_is_released():
    write_project()
    os.mkfifo("stop")
    build = "make; test -e pid || { cat stop >/dev/null 2>&1 & echo $! >pid; }"
    train = "grep TracerPid /proc/$(cat pid)/status >tracer; ./app 9"
    try:
        pgo(f"--build={build}", f"--train={train}", "--method=instr")
    finally:
        Path("stop").write_text("")
    assert Path("tracer").read_text().split() == ["TracerPid:", "0"]


# ---- The same by hand ----


@pytest.mark.parametrize("cc", ["clang-22", "gcc"])
def test_flags_for_each_step(cc):
    write_project()

    def build(step):
        flags = profkit("flags", f"--{cc.split('-')[0]}", f"--pgo={step}", "--method=instr").out.split()
        run(cc, "-O2", "-Werror", *flags, "-c", "churn.c", "main.c")
        run(cc, "-Werror", *flags, "churn.o", "main.o", "-o", "app")

    build("train")
    run("./app", "100000")
    if cc != "gcc":
        profkit("merge", "pgo.profdata.raw", "-o", "pgo.profdata")
    build("use")
    assert has_hot_code("churn.o")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--gcc"], "need --pgo"),
        (["--pgo=retrain", "--rustc"], "trains only once"),
        (["--pgo=use", "--coverage"], "takes no"),
        (["--pgo=use", "--profile=a b"], "a shell would split"),
    ],
)
def test_flags_refuses(arguments, message):
    assert message in profkit("flags", *arguments, status=1).err
