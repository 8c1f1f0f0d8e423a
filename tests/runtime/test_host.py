"""A guest that does no harm: other processes, sandboxes, sanitizers, umasks, full disks and other C libraries."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from runtime.helpers import (
    API,
    ARCHIVE,
    FRONT_END,
    IR,
    KILL,
    PROGRAMS,
    UNAVAILABLE,
    Profile,
    bare_host,
    build,
    compiled,
    files,
    library,
    line_counts,
    many_functions,
    marked_lines,
    paused,
    play,
    read,
    reaped,
    runtime_flags,
)
from support import mounted, overlay, profdata, profkit, run

POOL = "out/%m.profraw"
ASSAULTS = {
    "truncate": lambda path: path.write_bytes(b""),
    "overwrite": lambda path: (play(build("small.c", runtime=()), name="other"), shutil.copy("other", path)),
    "stock runtime": lambda path: play(build("small.c", runtime=()), name=str(path)),
}


def own_work():
    """The other program has a function of the same name."""
    text = profkit("merge", "--text", "--function=scenario.c", *files()).out
    return Profile(text).count(), Profile(text).calls()


@pytest.mark.parametrize("assault", ASSAULTS)
def test_nothing_done_to_a_plain_name_costs_a_count(assault):
    with paused(build(), "work 10 call 0 1 1 pause work 100 call 0 1 1") as host:
        ASSAULTS[assault](Path("out/p.profraw"))
    assert (host.returncode, own_work()) == (0, (110, {"target_000": 2}))


@pytest.mark.parametrize("name", [POOL, "out/%p-%m", "out/p%c", "out/%p", "out/p"])
@pytest.mark.parametrize("assault", ASSAULTS)
def test_the_host_outlives_the_very_file_that_it_counts_into(assault, name):
    with paused(build(), "work 10 call 0 1 1 start-churn pause work 100 call 0 1 1", name) as host:
        ASSAULTS[assault](*(path for path in files() if path.stat().st_size))
    assert (host.returncode, own_work()) == (0, (100, {"target_000": 2}))


def test_a_library_outlives_its_pool_file():
    with paused(build(), f"dlopen {library()} 1 pause dlopen {library()} 7", POOL) as host:
        for path in files():
            path.write_bytes(b"")
    assert (host.returncode, read().count("library_work")) == (0, 7)


def test_a_host_without_the_runtime_outlives_its_librarys_pool_file():
    host = bare_host()
    with paused(host, f"dlopen {library()} 1 pause dlopen {library()} 7", POOL) as process:
        for path in files():
            path.write_bytes(b"")
    assert (process.returncode, read().count("library_work")) == (0, 7)
    play(host, f"dlopen {library()} 1 dlclose bus-error", POOL, -signal.SIGBUS)


def test_a_host_under_a_sanitizer_outlives_its_pool_file_and_reports_its_own_bus_errors():
    program = build(flags=(*IR, "-fsanitize=address"))
    with paused(program, "work 10 pause work 100", POOL) as host:
        ASSAULTS["truncate"](*files())
    assert (host.returncode, read().count()) == (0, 100)
    assert "AddressSanitizer: BUS" in play(program, "bus-error", POOL, status=None, quiet=False).err


def test_a_handler_that_signal_has_put_back_still_lets_the_signal_end_the_host():
    Path("main.c").write_text("""#include <signal.h>
        static void fill_stack(int number, siginfo_t *info, void *context) { info->si_code = 1; }
        int main(void) {
            sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = fill_stack, .sa_flags = SA_SIGINFO}, 0);
            signal(SIGBUS, signal(SIGBUS, SIG_IGN));
            raise(SIGUSR1);
            raise(SIGBUS);
        }""")
    run("clang-22", *FRONT_END, "main.c", ARCHIVE)
    play("./a.out", status=-signal.SIGBUS)


@pytest.mark.parametrize("loading", ["linked", "dlopen", "dlclose"])
def test_the_hosts_chain_of_bus_error_handlers_stays_whole(loading):
    Path("first.c").write_text("""#include <signal.h>
        volatile int n_first;
        static void handle(int number, siginfo_t *info, void *context) { n_first += info->si_pid != 0; }
        __attribute__((constructor)) static void start(void) {
            sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO}, 0);
        }""")
    Path("main.c").write_text("""#include <dlfcn.h>
        #include <signal.h>
        extern volatile int n_first;
        static volatile int n_second;
        static struct sigaction old;
        static void handle(int number, siginfo_t *info, void *context) {
            n_second++;
            old.sa_sigaction(number, info, context);
        }
        int main(int argc, char **argv) {
            void *library = dlopen(argv[1], RTLD_NOW);
            sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO}, &old);
            if (argc > 2) dlclose(library);
            raise(SIGBUS);
            raise(SIGBUS);
            return n_first != 2 || n_second != 2;
        }""")
    run("gcc", "-shared", "-fPIC", "first.c", "-o", "first.so")
    run("clang-22", "main.c", "./first.so", *((*IR, ARCHIVE) if loading == "linked" else ()))
    play("./a.out", f"{library()} {'close' * (loading == 'dlclose')}", POOL)


def test_threads_load_a_library_in_turn_under_thread_sanitizer():
    Path("main.c").write_text("""#include <dlfcn.h>
        #include <pthread.h>
        #include <unistd.h>
        static char *path;
        static void *load(void *turn) { usleep(200000 * (long)turn); dlclose(dlopen(path, RTLD_NOW)); return 0; }
        int main(int argc, char **argv) {
            pthread_t threads[3];
            path = argv[1];
            for (long i = 0; i < 3; i++) pthread_create(threads + i, 0, load, (void *)i);
            for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
        }""")
    flags = (*IR, "-fsanitize=thread")
    run("clang-22", *flags, "main.c", ARCHIVE)
    play("./a.out", str(library(flags)))
    assert read().count("load") == 3


def test_a_watchdog_can_end_a_program_whose_exit_is_stuck():
    os.mkfifo("pipe")
    Path("main.c").write_text("""#include <pthread.h>
        #include <unistd.h>
        static void *watch(void *nothing) { usleep(300000); _exit(7); }
        int main(void) { if (!fork()) _exit(0); pthread_create(&(pthread_t){0}, 0, watch, 0); }""")
    run("clang-22", *FRONT_END, "main.c", ARCHIVE)
    play("./a.out", name="pipe", status=7)


def test_a_constructor_that_starts_another_instrumented_program():
    Path("start.c").write_text(f"""int system(const char *);
        __attribute__((constructor)) static void start(void) {{ system("{build()} work 1"); }}""")
    run("clang-22", *IR, "start.c", compiled("scenario.c", IR), ARCHIVE)
    play("./a.out", f"work 10 {KILL}", status=-9)
    assert read().count() == 11


MOCKED = """open openat close read write pread pwrite lseek stat fstat lstat access fstatfs fcntl ioctl ftruncate
    fallocate posix_fallocate mmap munmap mremap madvise mprotect mkdir chmod fchmod linkat unlink unlinkat utimensat
    getcwd gethostname uname getpid getppid geteuid kill getrlimit sigaction clock_gettime nanosleep"""


@pytest.mark.parametrize("name", [POOL, "out/%h-%p"])
def test_the_programs_mocks_of_the_c_library_are_not_called(name):
    mocks = "".join(f"void {function}(void) {{ __builtin_trap(); }}\n" for function in MOCKED.split())
    Path("mocks.c").write_text(mocks + "void work(void) {}")
    Path("main.c").write_text(
        "int fork(void), wait(int *); void work(void); int main() { if (fork()) wait(0); work(); }"
    )
    run("clang-22", *FRONT_END, "-fno-builtin", "mocks.c", "main.c", ARCHIVE)
    play("./a.out", name=name)
    assert read().count() == 2


def test_an_allocator_that_a_constructor_sets_up():
    Path("main.c").write_text("""#include <dlfcn.h>
        static void *(*real)(unsigned long);
        __attribute__((constructor)) static void find_real(void) { real = dlsym(RTLD_NEXT, "malloc"); }
        void *malloc(unsigned long size) { return real(size); }
        int main(void) {}""")
    run("clang-22", *FRONT_END, "-D_GNU_SOURCE", "main.c", ARCHIVE)
    play("./a.out")
    assert read().count("main") == 1


def test_a_fork_takes_little_address_space():
    def kilobytes(script):
        with paused(build(flags=FRONT_END), script) as host:
            return int(Path(f"/proc/{host.pid}/status").read_text().partition("VmSize:")[2].split()[0])

    assert kilobytes("fork end wait pause") - kilobytes("pause") < 1024


def test_children_of_a_process_that_has_no_descriptor_left():
    child = "fork close-all work 1000000 call 0 1 1 end "
    play(build(), f"use-all-descriptors {child * 4} close-all wait", POOL)
    assert (read().count(), read().calls()) == (4_000_000, {"target_000": 4})


def test_a_daemon_that_forks_twice_leaves_one_file():
    play(reaped(build()), "work 1 fork be-orphaned fork be-orphaned work 10 end _exit end _exit")
    assert (files(), read().count()) == ([Path("out/p.profraw")], 11)


def test_the_hosts_own_bus_errors_still_end_it():
    play(build(), f"raise {signal.SIGBUS.value}", POOL, -signal.SIGBUS)
    play(build(), "bus-error", POOL, -signal.SIGBUS)


@pytest.mark.parametrize("name", [POOL, "out/plain"])
def test_a_full_disk_that_copies_on_write(name):
    """A snapshot makes even a file's reserved blocks shared, so that the next count needs new ones."""
    if not shutil.which("mkfs.btrfs"):
        pytest.skip("needs btrfs-progs")
    with Path("image").open("wb") as image:
        image.truncate(20 << 20)
    run("mkfs.btrfs", "--quiet", "--mixed", "image")
    with mounted("-o", "loop", "image") as disk:
        Path("out").symlink_to(disk / "out")
        (disk / "out").mkdir()
        with paused(build(), "work 10 pause work 100 pause work 1000", name) as host:
            run("btrfs", "subvolume", "snapshot", ".", "snapshot", cwd=disk)
            for _ in range(3):
                run("sh", "-c", "cat /dev/zero >>filler; sync -f .", cwd=disk, status=None)
            host.stdin.write(b"\n")
            host.stdin.flush()
            assert host.stdout.readline() == b"ready\n"
            run("sh", "-c", "rm filler && sync -f .", cwd=disk)
        assert (host.returncode, read(*files("out/")).count()) == (0, 1110)


@pytest.mark.parametrize("name", [POOL, "out/plain"])
def test_a_daemon_in_a_container_that_closes_its_descriptors(name):
    with overlay() as disk:
        Path("out").symlink_to(disk)
        script = f"work 10 close-all raise {signal.SIGSTOP.value} fork work 100 end wait work 1000"
        with subprocess.Popen([build(), *script.split()], env={**os.environ, "LLVM_PROFILE_FILE": name}) as daemon:
            os.waitpid(daemon.pid, os.WUNTRACED)
            play(build(), "work 1 fork exec end wait fork exec end wait", name)
            daemon.send_signal(signal.SIGCONT)
        assert (daemon.returncode, read().count()) == (0, 1111)


def test_children_in_a_new_pid_namespace_get_a_file_each():
    alone = ["unshare", "--pid", "--fork", "--mount-proc"]
    if run(*alone, "true", status=None).returncode != 0:
        pytest.skip("this system does not allow a pid namespace")
    for name in "pool/%m", "plain/p":
        run(*alone, build("pid_namespace.c"), env={"LLVM_PROFILE_FILE": name})
    assert len(files("pool")) == 5
    assert read(*files("pool")).count() == read(*files("plain")).count() == 4


def test_libraries_in_a_container_keep_no_descriptor():
    for i in range(8):
        shutil.copy(library(), f"{i}.so")
    with overlay() as disk:
        Path("out").symlink_to(disk)
        script = "".join(f"dlopen ./{i}.so 1 " for i in range(8))
        assert play(build(), f"{script} census", POOL).out.split()[1] == "3"
        assert read().count("library_work") == 8


@pytest.mark.parametrize("flags", [FRONT_END, IR], ids=["front-end", "ir"])
@pytest.mark.parametrize("name", [POOL, "out/p"])
def test_a_fork_under_a_filter_that_allows_nothing_else(name, flags):
    script = f"dlopen {library(flags)} 1 work 1 forbid-all-but-fork fork work 10 fork work 100 end wait end wait"
    status = play(build(flags=flags), script, name, status=None).returncode
    if status == UNAVAILABLE:
        pytest.skip("this system does not allow the sandbox")
    assert (status, read().count(), read().count("library_work")) == (0, 111, 1)
    assert name == POOL or Profile(profdata("merge", "--text", name).out).count() == 111


def test_valgrind_has_nothing_to_say():
    if not shutil.which("valgrind"):
        pytest.skip("needs valgrind")
    program = build("forks.c", FRONT_END)
    assert run("valgrind", "--quiet", program, "inlined", env={"LLVM_PROFILE_FILE": POOL}).err == ""
    expected = marked_lines("forks.c", "inlined", "finished")
    assert {line: count for line, count in line_counts(program).items() if line in expected} == expected


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_a_killed_child_under_valgrind():
    child = f"fork work 10 call 0 1 1 {KILL} end wait"
    play("valgrind", f"-q --tool=none {build()} work 1 {child} {child}", "out/%m")
    assert (read().count(), read().calls()) == (21, {"target_000": 2})


def test_under_memory_sanitizer():
    program = build("sanitized.c", (*FRONT_END, "-fsanitize=memory"))
    for name in POOL, "out/plain":
        play(program, name=name)
    assert read().count("step") == 4


@pytest.mark.parametrize("name", ["out/a/%4m", "out/a/plain"])
def test_a_umask_that_allows_nothing(name):
    for _ in range(2):
        run("sh", "-c", 'umask 0777; exec "$0" work 1 fork work 1 end wait', build(), env={"LLVM_PROFILE_FILE": name})
    assert all(path.stat().st_mode & 0o700 == 0o700 for path in (Path("out"), Path("out/a")))
    assert all(path.stat().st_mode & 0o777 == 0o600 for path in files())
    assert read().count() == (4 if "%" in name else 2)


def blocks(directory):
    return sum(path.stat().st_blocks for path in files(directory))


def test_a_short_run_of_a_medium_program_takes_less_disk_than_with_the_stock_runtime():
    Path("more.c").write_text("".join(f"int f{i}(int x) {{ return x ? x > 9 ? 1 : 2 : 3; }}" for i in range(4000)))
    for who, runtime in ("ours", (ARCHIVE,)), ("stock", ()):
        play(build("small.c", FRONT_END, link=(Path("more.c").resolve(),), runtime=runtime), name=f"{who}/%p")
    assert blocks("ours") < 0.9 * blocks("stock")


def test_a_run_takes_no_more_disk_than_with_the_stock_runtime():
    for link in (), (many_functions(FRONT_END[0]),):
        for name in "%p", "%p-%m":
            for who, runtime in ("ours", (ARCHIVE,)), ("stock", ()):
                shutil.rmtree(who, ignore_errors=True)
                program = build(flags=FRONT_END, link=link, runtime=runtime)
                play(program, "work 1 " + "fork exec-true end wait " * 20, f"{who}/{name}", env={"IS_LLVM": 1})
            assert len(files("ours")) == 1
            assert blocks("ours") <= blocks("stock")
            assert read(*files("ours")).count("do_exec_true") == 20


@pytest.mark.parametrize(("name", "most_files"), [("out/%4m", 4), (POOL, 16), ("out/%p", 1), ("out/plain", 1)])
def test_more_workers_than_slots(name, most_files):
    play(build(), "workers 150", name)
    assert (read().count(), read().calls()) == (150, {"target_000": 150})
    assert len(files()) <= most_files


def test_children_in_turn_share_one_slot():
    play(
        build(flags=IR + API),
        f"fork work 1 call 0 1 1 {KILL} end wait fork work 7 reset end wait " * 20 + KILL,
        POOL,
        -9,
    )
    assert (len(files()), read().count(), read().calls()) == (2, 20, {"target_000": 20})


@pytest.mark.parametrize("link", [[], ["-static"]], ids=["dynamic", "static"])
@pytest.mark.parametrize("flags", [FRONT_END, IR], ids=["front-end", "ir"])
def test_musl(flags, link):
    run("musl-gcc", *link, compiled("small.c", flags), "-Wl,-u,__llvm_profile_runtime", *runtime_flags())
    for name in POOL, "out/plain":
        play("./a.out", "", name)
    play("./a.out", "kill", POOL, -9)
    assert read().count() == 3000


def test_coverage_of_a_fork_with_musl():
    run("musl-gcc", "-static", compiled("forks.c", FRONT_END), "-Wl,-u,__llvm_profile_runtime", ARCHIVE)
    play("./a.out", "inlined")
    source = (PROGRAMS / "forks.c").read_text().splitlines()
    assert [count for line, count in line_counts("a.out").items() if "// inlined" in source[line - 1]] == [1, 1, 1]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("flags", [FRONT_END, (*IR, "-mllvm", "-disable-vp")], ids=["front-end", "ir"])
def test_the_buffer_functions_need_no_c_library(flags, linker):
    code = compiled("freestanding.c", (*flags, "-ffreestanding", "-fno-stack-protector"))
    run("clang-22", "-nostdlib", "-static", f"-fuse-ld={linker}", code, ARCHIVE)
    Path("dump").write_bytes(run("./a.out").stdout)
    assert read("dump").count("step") == 20


def test_the_firmware_recipe():
    manual = (PROGRAMS.parents[2] / "docs/runtime.md").read_text()
    recipe = manual.partition("## Firmware")[2].partition("```sh\n")[2].partition("```")[0]
    llvm = Path(run("clang-22", "-print-prog-name=clang").out.strip()).parent
    path = f"{ARCHIVE.parent}:{llvm}:{os.environ['PATH']}"
    run("bash", "-ec", recipe, env={"PATH": path, "CHECKOUT": PROGRAMS.parents[2]}, timeout=120)
    assert Path("firmware.profraw").read_bytes()[:2] == b"\x81R"  # 32-bit
    assert read("firmware.profraw")["blink"].counters == [1000, 250]
    assert Profile(profdata("merge", "--text", "firmware.profdata").out)["blink"].counters == [1000, 250]


def test_files_of_the_first_release_still_merge():
    """Version 0.2.0 wrote this file: small.c with IR instrumentation, run twice at once, and one of them killed."""
    profile = read(PROGRAMS.parent / "fixtures/two-segments.profraw")
    assert (profile.count(), profile.calls("main")) == (2000, {"work": 2000})
