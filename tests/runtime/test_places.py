"""The profile ends up where LLVM's runtime would leave it, in as few files."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from runtime.helpers import (
    API,
    ARCHIVE,
    FRONT_END,
    IR,
    KILL,
    UNAVAILABLE,
    Profile,
    bare_host,
    build,
    compiled,
    files,
    library,
    many_functions,
    paused,
    play,
    read,
    size_of,
)
from support import overlay, profdata, profkit, run

ALONE = ["unshare", "--pid", "--fork"]
IN_HARNESS = {"__LLVM_PROFILE_RT_INIT_ONCE": "1"}  # as if an instrumented program had started this one


@pytest.fixture
def pid_namespaces():
    if run(*ALONE, "true", status=None).returncode != 0:
        pytest.skip("this system does not allow a pid namespace")


@pytest.mark.parametrize("name", ["p", "p%m"])
def test_a_working_directory_inside_a_closed_one(name):
    with tempfile.TemporaryDirectory() as directory:
        here = Path(directory, "open")
        here.mkdir()
        here.chmod(0o777)
        shutil.copy(build(), here)
        script = f"chdir {here} setuid 65534 run ./program work 10"
        if play(bare_host(), f"{script} _exit", name, None).returncode == UNAVAILABLE:
            pytest.skip("needs root")
        play(bare_host(), script, name)
        (here / "program").unlink()
        assert read(*files(here)).count() == (20 if "%" in name else 10)


@pytest.mark.parametrize("name", ["p", "p%m"])
def test_a_working_directory_that_is_renamed(name):
    Path("stage").mkdir()
    with paused(bare_host(), f"chdir stage run {build()} work 1 pause fork work 10 end wait", name):
        Path("stage").rename("done")
    assert (read(*files("done")).count(), Path("stage").exists()) == (11, False)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_file_that_the_caller_holds_open_keeps_its_mode(is_large):
    program = build(link=(many_functions(IR[0]),) if is_large else ())
    with tempfile.NamedTemporaryFile(dir=".") as file:
        for n in 10, 20:
            play(program, f"work {n}", file.name)
            file.seek(0)
            Path("copy").write_bytes(file.read())
            assert (read("copy").count(), Path(file.name).stat().st_mode & 0o777) == (n, 0o600)


def build_with(source):
    headers = "".join(f"#include <{name}.h>\n" for name in ("fcntl", "stdlib", "unistd"))
    declarations = headers + "void __llvm_profile_set_filename(const char *);"
    Path("more.c").write_text(declarations + source)
    run("clang-22", *FRONT_END, "more.c", compiled("scenario.c", FRONT_END), ARCHIVE)
    return "./a.out"


@pytest.mark.parametrize("call", ['__llvm_profile_set_filename("mine")', 'setenv("LLVM_PROFILE_FILE", "mine", 1)'])
def test_a_constructor_that_names_the_profile_leaves_the_default_one_alone(call):
    play(build(flags=FRONT_END), "work 10", None)
    play(build_with(f"__attribute__((constructor)) static void start(void) {{ {call}; }}"), "work 1", None)
    assert (read("default.profraw").count(), read("mine").count()) == (10, 1)


def test_an_earlier_run_is_dropped_but_not_a_program_that_a_constructor_starts():
    other = build(flags=FRONT_END)
    play(other, "work 100")
    play(build_with(f'__attribute__((constructor)) static void start(void) {{ system("{other} work 1"); }}'), "work 10")
    assert read().count() == 11


@pytest.mark.parametrize("name", [None, "default.profraw"])
def test_a_constructor_that_runs_the_program_anew(name):
    program = build_with("""__attribute__((constructor)) static void start(int n, char **words) {
        if (!getenv("AGAIN") && !setenv("AGAIN", "1", 1)) execv(*words, words); }""")
    for _ in range(2):
        play(program, "work 10", name)
    assert read("default.profraw").count() == 10


def test_children_that_end_together_in_one_file_object():
    play(build(flags=IR + API), "object shared 1 " + "fork work 1 call 0 3 1 end " * 40 + "wait")
    assert (read("shared").count(), sum(read("shared").calls().values())) == (40, 120)


def test_a_librarys_constructor_that_exits():
    Path("first.c").write_text("void work(void) {}")
    Path("second.c").write_text(
        "void work(void), exit(int); __attribute__((constructor)) void f() { work(); exit(0); }"
    )
    run("clang-22", *FRONT_END, "-shared", "-fPIC", "first.c", ARCHIVE, "-o", "first.so")
    run("clang-22", "-shared", "-fPIC", "second.c", Path("first.so").resolve(), "-o", "second.so")
    play(bare_host(Path("second.so").resolve()))
    assert read("out/p.profraw").count() == 1


@pytest.mark.usefixtures("pid_namespaces")
def test_a_killed_run_is_replaced_by_one_with_its_process_id():
    for script in "work 1 _exit", "work 10":
        run(*ALONE, build(), *script.split(), env={"LLVM_PROFILE_FILE": "out/%p"})
    assert (files(), read().count()) == ([Path("out/1")], 10)


@pytest.mark.usefixtures("pid_namespaces")
def test_runs_in_new_pid_namespaces_share_a_file_in_a_container():
    with overlay() as disk:
        for _ in range(5):
            run(*ALONE, build(), "work", 1, env={"LLVM_PROFILE_FILE": f"{disk}/%1m"})
        assert (len(files(disk)), read(*files(disk)).count()) == (1, 5)


def test_two_copies_of_a_library_under_a_process_id_in_a_container():
    first, second = (Path(shutil.copy(library(), name)).resolve() for name in ("first.so", "second.so"))
    with overlay() as disk:
        play(bare_host(), f"dlopen {first} 1 dlopen {second} 10 unload {second} unload {first}", f"{disk}/%p-%m")
        assert read(*files(disk)).count("library_work") == 11


def test_a_file_object_stops_growing_after_two_runs_have_overlapped():
    program, script = build(flags=IR + API), "object shared 1 work 1 call 0 3 1"
    with paused(program, f"{script} pause"):
        play(program, script)
    play(program, script)
    size = size_of([Path("shared")])
    for _ in range(5):
        play(program, script)
    assert (size_of([Path("shared")]), read("shared").count(), sum(read("shared").calls().values())) == (size, 8, 24)


def end_in_turn(processes):
    """Exits at the same moment can leave a file behind a gap, where no sweep looks."""
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
        process.wait()


def test_a_crowd_is_merged_down_even_if_its_last_files_end_last():
    program = build(flags=FRONT_END)
    with ExitStack() as holders:
        early = [holders.enter_context(paused(program, "work 1 pause", "out/%1m")) for _ in range(16)]
        late = [holders.enter_context(paused(program, "work 1 pause", "out/%1m")) for _ in range(8)]
        end_in_turn(early)
        with paused(program, "work 1 pause", "out/%1m"):
            end_in_turn(late)
    assert (len(files()), read().count()) == (1, 25)


@pytest.mark.parametrize("name", ["p", "p%m"])
def test_a_first_directory_that_is_removed(name):
    for directory in "scratch", "out":
        Path(directory).mkdir()
    with paused(bare_host(), f"chdir scratch run {build()} work 1 chdir ../out pause work 10", name):
        shutil.rmtree("scratch")
    assert (read().count(), Path("scratch").exists()) == (11, False)


def test_a_script_can_name_the_profile_of_a_run_that_crashed():
    play(build(), "work 1 abort", "a", status=-6)
    play(build(), "work 10", "b")
    assert Profile(profdata("merge", "--text", "a", "b").out).count() == 10
    assert Profile(profkit("merge", "--text", "--max-loss=0", "a", "b").out).count() == 11


@pytest.mark.parametrize(("is_removed", "expected"), [(True, 10), (False, 11)])
def test_a_harness_that_removes_the_name_removes_a_crashed_runs_counts(is_removed, expected):
    play(build(), "work 1 abort", status=-6, env=IN_HARNESS)
    if is_removed:
        Path("out/p.profraw").unlink()
    play(build(), "work 10", env=IN_HARNESS)
    assert read().count() == expected


def test_removing_the_name_spares_a_running_process():
    with paused(build(), f"work 1 pause {KILL}"):
        Path("out/p.profraw").unlink()
        play(build(), "work 10", env=IN_HARNESS)
    assert read().count() == 11


def test_the_default_file_keeps_its_mode():
    play(build(flags=FRONT_END), "work 1", None)
    Path("default.profraw").chmod(0o600)
    play(build(flags=FRONT_END), "work 1", None)
    assert Path("default.profraw").stat().st_mode & 0o777 == 0o600


def test_a_program_that_locks_its_own_profile():
    lock = '__attribute__((constructor)) static void start(void) { lockf(creat("p", 0666), F_LOCK, 0); }'
    play(build_with(lock), "work 10", "p")
    assert read("p").count() == 10


def test_versions_of_a_program_with_one_build_id_keep_their_counts_apart():
    functions = [f"void f{i}(void) {{}}" for i in range(100)]
    for comparison in "<>":
        functions[50] = f"int edited(int x) {{ if (x {comparison} 4) return 1; return 0; }}"
        Path("all.c").write_text("\n".join([*functions, "int main(void) { edited(1); }"]))
        run("clang-22", *FRONT_END, "-w", "all.c", ARCHIVE, "-Wl,--build-id=0x0123456789abcdef")
        play("./a.out", "", "out/%m")
    assert sorted(read(path)["edited"].counters for path in files()) == [[1, 0], [1, 1]]


def test_a_new_name_leaves_the_counts_of_a_crashed_program_under_the_old_one():
    with paused(build(flags=IR + API), "pause name own"):
        play(build(), "work 1 abort", status=-6, env=IN_HARNESS)
    play(build(), "work 10", env=IN_HARNESS)
    assert read().count() == 11
