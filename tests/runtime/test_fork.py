"""Coverage across a fork: what ran has a count, what did not has none, and what had finished counts once."""

import random
import re
import shutil
import struct
from pathlib import Path

import pytest
from runtime.helpers import (
    ARCHIVE,
    FRONT_END,
    PROGRAMS,
    build,
    check_marks,
    compiled,
    files,
    line_counts,
    marked_lines,
    play,
    read,
)
from support import CLANG_RELEASES, run

CASES = ["exec", "daemon", "wrapper", "inlined", "recursive", "signal", "longjmp", "values"]
BUILDS = {
    "O0": (("-O0",), ()),
    "O2": (("-O2",), ()),
    "static": (("-O0", "-fno-pic"), ("-static",)),
    "lto": (("-O2", "-flto"), ("-fuse-ld=lld",)),
    "large": (("-O2", "-mcmodel=large"), ()),
    "relocated": (("-O2", "-mllvm", "-runtime-counter-relocation"), ()),
}


@pytest.mark.parametrize("how", BUILDS)
@pytest.mark.parametrize("name", ["out/%m", "out/plain"])
def test_each_way_to_fork(name, how, monkeypatch):
    flags, link = BUILDS[how]
    program = build("forks.c", (*FRONT_END, *flags), link=link)
    for case in CASES if how == "O0" else [case for case in CASES if case != "longjmp"]:
        Path(case).mkdir()
        with monkeypatch.context() as patch:
            patch.chdir(case)
            play(program, case, name)
            check_marks(program, "forks.c", case, "finished")


@pytest.mark.parametrize("link", [(), ("-static",)], ids=["dynamic", "static"])
def test_a_fork_by_the_system_call(link):
    Path("raw.h").write_text("#include <sys/syscall.h>\n#include <unistd.h>\n#define fork() (int)syscall(SYS_fork)\n")
    program = build("forks.c", (*FRONT_END, "-D_GNU_SOURCE=", f"-include{Path('raw.h').resolve()}"), link=link)
    play(program, "inlined")
    check_marks(program, "forks.c", "inlined", "finished")


@pytest.mark.parametrize(
    ("flags", "link"), [((), ()), (("-fno-plt",), ("-fuse-ld=lld",)), (("-fno-pic",), ("-no-pie", "-fuse-ld=gold"))]
)
def test_a_fork_without_the_handlers(flags, link):
    program = build("forks.c", (*FRONT_END, "-D_GNU_SOURCE", "-Dfork=_Fork", *flags), link=link)
    play(program, "inlined")
    check_marks(program, "forks.c", "inlined", "finished")


@pytest.mark.parametrize("fork", ["fork", "_Fork"])
def test_a_fork_in_one_of_several_libraries(fork):
    forker = build("forks.c", (*FRONT_END, "-D_GNU_SOURCE", f"-Dfork={fork}"), link=("-shared",))
    shutil.copy(build("library.c", FRONT_END, link=("-shared",)), "bystander.so")
    run("gcc", "-Wl,--no-as-needed", forker, Path("bystander.so").resolve())
    play("./a.out", "recursive")
    check_marks(forker, "forks.c", "recursive", "finished")


@pytest.mark.parametrize("release", [13, *CLANG_RELEASES])
def test_a_fork_in_a_library(release):
    library = build("forks.c", (*FRONT_END, "-O1"), release, ("-shared",))
    run("gcc", library)
    play("./a.out", "exec")
    check_marks(library, "forks.c", "exec", "finished", release=release)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_exceptions_and_thread_exits_pass_a_diverted_return(level):
    program = build("forks.cpp", (*FRONT_END, level), link=("-lstdc++",))
    play(program)
    counts, expected = line_counts(program), marked_lines("forks.cpp", "unwind")
    assert {line: counts[line] for line in expected} == expected


def test_a_fork_in_a_handler_that_has_interrupted_instrumented_code():
    program = build("forks.c", FRONT_END)
    play(program, "interrupted")
    check_marks(program, "forks.c", "interrupted")


def test_a_function_that_stays_open_through_thousands_of_forks():
    program = build("forks.c", FRONT_END)
    play(program, "many")
    check_marks(program, "forks.c", "many", "finished")


HEADERS = "".join(f"#include <{name}.h>\n" for name in ("stdlib", "string", "sys/mman", "sys/wait", "unistd"))
BRANCH = """if (yes)
        sink++; // ran
    else
        sink--; // never
"""


def build_main(source, *flags, suffix="c"):
    Path(f"main.{suffix}").write_text(f"{HEADERS}static volatile int sink, yes = 1;\n{source}")
    run("clang-22", *FRONT_END, f"main.{suffix}", *flags, ARCHIVE)


def counts_at(mark, directory="out"):
    [source] = Path().glob("main.c*")
    counts = line_counts("a.out", directory)
    return [counts[i] for i, line in enumerate(source.read_text().splitlines(), 1) if line.endswith(f"// {mark}")]


@pytest.mark.parametrize("name", ["out/%m", "out/plain"])
@pytest.mark.parametrize("leave", ["daemon(1, 1);", "leave(); leave();"])
def test_a_daemon_without_unwind_tables(leave, name):
    """It waits until its ancestors have ended."""
    build_main(
        f"""static void set_up(void) {{ sink++; }} // ran
        static void leave(void) {{ if (fork()) _exit(0); }}
        int main(void) {{ set_up(); {leave} usleep(300000);\n{BRANCH}}}""",
        "-fno-asynchronous-unwind-tables",
    )
    play("./a.out", name=name)
    assert (counts_at("ran"), counts_at("never")) == ([1, 1], [0])


def test_a_childs_own_file_adds_up_without_its_parents():
    build_main(f"""void __llvm_profile_set_filename(const char *);
        static void start(void) {{ if (fork()) {{ wait(0); exit(0); }} }}
        static void test(void) {{ start(); __llvm_profile_set_filename("child/p");\n{BRANCH}}}
        int main(void) {{ test();\n{BRANCH}}}""")
    play("./a.out")
    assert (counts_at("ran", "child"), counts_at("never", "child")) == ([1, 1], [0, 0])


@pytest.mark.parametrize(
    "end",
    [
        "exit(0)",
        "_exit(0)",
        "_Exit(0)",
        "__llvm_profile_dump(), exit(0)",
        "__llvm_profile_write_file(), raise(SIGKILL), abort()",
        "fork() && wait(0), _exit(0)",
    ],
)
def test_a_subshell_that_ends_by_longjmp(end):
    build_main(f"""#include <setjmp.h>
        #include <signal.h>
        int __llvm_profile_dump(void), __llvm_profile_write_file(void);
        static jmp_buf top;
        __attribute__((noreturn)) static void leave(void) {{ {end}; }}
        static void subshell(void) {{ if (!fork()) longjmp(top, 1); wait(0); }}
        int main(void) {{
            if (setjmp(top))
                leave(); // ran
            sink++; // once
            for (int i = 0; i < 3; i++) subshell();
        }}""")
    play("./a.out")
    assert (counts_at("ran"), counts_at("once")) == ([3], [1])


def test_a_function_that_a_child_leaves_by_longjmp_and_calls_again():
    build_main("""#include <setjmp.h>
        static jmp_buf top;
        static void spawn(void) { if (!fork()) longjmp(top, 1); wait(0); }
        static void work(int spawns) { // twice
            if (spawns) spawn();
        }
        int main(void) { if (setjmp(top)) { work(0); _exit(0); } work(1); }""")
    play("./a.out")
    assert counts_at("twice") == [2]


def test_later_children_know_nothing_of_a_frame_that_their_parent_has_left_by_longjmp():
    build_main("""#include <setjmp.h>
        static jmp_buf top;
        static void spawn(void) { if (!fork()) _exit(0); wait(0); longjmp(top, 1); }
        static void left(void) { // once
            volatile char far_down[4096];
            spawn();
        }
        static void first(void) { volatile char far_down[4096]; if (!setjmp(top)) left(); }
        int main(void) { first(); for (int i = 0; i < 5; i++) { if (!fork()) exit(0); wait(0); } }""")
    play("./a.out")
    assert counts_at("once") == [1]


def test_a_reset_also_drops_the_way_to_earlier_forks():
    build_main("""void __llvm_profile_reset_counters(void);
        static void serve(int is_first) {
            if (is_first)
                sink++; // never
            if (fork() == 0) { if (is_first) __llvm_profile_reset_counters(); _exit(0); }
            wait(0);
        }
        int main(void) { for (int i = 0; i < 6; i++) { serve(!i); if (!i) __llvm_profile_reset_counters(); } }""")
    play("./a.out")
    assert counts_at("never") == [0]


def test_a_fork_on_a_stack_that_was_switched_by_hand():
    build_main(
        f"""static void body(void) {{ if (fork()) wait(0);\n{BRANCH}}}
        __attribute__((noinline)) void on_stack(void (*run)(void), char *top) {{
            __asm__ volatile("mov %%rsp, %%rbx; mov %1, %%rsp; call *%0; mov %%rbx, %%rsp" : "+D"(run), "+S"(top)
                             : : "rbx", "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory");
        }}
        int main(void) {{
            char *stack = mmap(0, 1 << 17, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(stack, 1 << 16, PROT_READ | PROT_WRITE);
            on_stack(body, stack + (1 << 16));
        }}""",
        "-O2",
    )
    play("./a.out")
    assert (counts_at("ran"), counts_at("never")) == ([2], [0])


def test_forks_under_address_sanitizer():
    program = build("forks.c", (*FRONT_END, "-fsanitize=address"))
    play(program, "exec")
    check_marks(program, "forks.c", "exec", "finished")


def test_a_leak_is_still_suppressed_by_a_function_that_was_open_at_a_fork():
    build_main(
        """static void leak(void) { if (fork() == 0) _exit(0); wait(0); for (int i = 0; i < 9; i++) strdup("x"); }
        void known_to_leak(void) { leak(); }
        int main(void) { known_to_leak(); }""",
        "-fsanitize=address",
        "-w",
    )
    Path("suppressions").write_text("leak:known_to_leak")
    symbolizer = run("clang-22", "-print-prog-name=llvm-symbolizer").out.strip()
    env = {"LSAN_OPTIONS": "suppressions=suppressions", "ASAN_SYMBOLIZER_PATH": symbolizer}
    assert "Suppressions used" in play("./a.out", env=env, quiet=False).err


def test_an_exception_after_a_fork_with_the_other_libunwind():
    unwinder = Path(run("gcc", "-print-file-name=libunwind.so.8").out.strip())
    if not unwinder.exists():
        pytest.skip("needs libunwind8")
    build_main(
        f"""static void inner() {{ if (fork() == 0) _exit(0); wait(0); throw 1; }}
        int main() {{ try {{ inner(); }} catch (int) {{\n{BRANCH}}} }}""",
        unwinder,
        "-lstdc++",
        suffix="cpp",
    )
    play("./a.out")
    assert (counts_at("ran"), counts_at("never")) == ([1], [0])


def test_without_unwind_tables_a_child_does_as_with_the_stock_runtime():
    flags = (*FRONT_END, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    for case in "exec", "inlined":
        play(build("forks.c", flags), case, f"ours/{case}")
        play(build("forks.c", flags, runtime=()), case, f"stock/{case}")
    assert read(*files("ours")) == read(*files("stock"))


ENDS = [
    "exit(0);",
    "_exit(0);",
    "_exit(raise(SIGKILL));",
    "_exit(raise(SIGTERM));",
    '_exit(execl("/bin/true", "true", (char *)0));',
]
PROLOGUE = """#include "line_log.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#define HERE log_line(__LINE__)
#define APART __attribute__((noinline)) static
#define INLINED __attribute__((always_inline)) static inline""".splitlines()


class RandomProgram:
    """Each HERE line logs itself. Leaves, which threads run too, never fork, and so have exact counts."""

    N_LEAVES, N_FORKERS = 3, 6

    def __init__(self, seed):
        self.random, self.lines, self.callees = random.Random(seed), [*PROLOGUE], []
        for i in range(self.N_LEAVES):
            self.function(f"APART void *leaf_{i}(void *p)", ["branch", "loop"], "return p;")
        self.n_exact_lines = len(self.lines)
        self.function("INLINED void helper(void)", ["branch", "fork"])
        self.callees.append("helper")
        for i in range(self.N_FORKERS):
            kinds = ["branch", "loop", "fork", "call", "call", "end", "end", "leaf", "thread"]
            self.function(f"APART void forker_{i}(void)", kinds, "leave();", "enter();")
            self.callees.append(f"forker_{i}")
        self.lines += ["int main(int argc, char **argv) {", "start_log(argv[argc - 1]);", "pthread_t beside;"]
        self.lines += ["pid_t first = getpid();", "pthread_create(&beside, 0, leaf_0, 0);", "helper();"]
        self.lines += ["if (getpid() == first) pthread_join(beside, 0);"]
        self.lines += [line for callee in reversed(self.callees) for line in (f"{callee}();", "HERE;")] + ["}"]

    def function(self, head, kinds, last="", first=""):
        self.lines += [f"{head} {{", first]
        self.block(kinds, 0)
        self.lines += [last, "}"]

    def block(self, kinds, depth):
        self.lines.append("HERE;")
        for _ in range(self.random.randint(0, 2) if depth else 4):
            self.statement(self.random.choice(kinds), kinds, depth)
            self.lines.append("HERE;")

    def statement(self, kind, kinds, depth):
        leaf = f"leaf_{self.random.randrange(self.N_LEAVES)}"
        if kind == "leaf":
            self.lines.append(f"{leaf}(0);")
        elif kind == "thread":
            self.lines.append(f"{{ pthread_t t; pthread_create(&t, 0, {leaf}, 0); pthread_join(t, 0); }}")
        elif kind == "call":
            self.lines.append(f"{self.random.choice(self.callees)}();")
        elif kind == "end":
            self.lines += ["if (should_end()) {", "HERE;", self.random.choice(ENDS), "}"]
        elif depth == 2:
            return
        elif kind == "loop":
            self.nest([f"for (int i = 0; i < {self.random.randint(0, 2)}; i++) {{"], kinds, depth)
        elif kind == "branch":
            self.nest([f"if (chance({self.random.choice([0, 50, 100])})) {{", "} else {"], kinds, depth)
        else:
            self.nest(["if (may_fork() && after_fork(fork())) {", "} else {"], kinds, depth)

    def nest(self, heads, kinds, depth):
        for head in heads:
            self.lines.append(head)
            self.block(kinds, depth + 1)
        self.lines.append("}")


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_against_their_own_log(seed):
    program = RandomProgram(seed)
    Path("random.c").write_text("\n".join(program.lines))
    flags = [*FRONT_END, f"-O{seed % 3}", "-fprofile-update=atomic", f"-I{PROGRAMS}"]
    run("clang-22", *flags, "random.c", compiled("line_log.c", ()), ARCHIVE)
    lines = [number for number, line in enumerate(program.lines, 1) if re.fullmatch("HERE;", line)]
    for i, name in enumerate(["%m", "plain", "%p", "%2m"]):
        # The output's pipe stays open until the last descendant has ended.
        play("./a.out", str(seed * 4 + i), f"{i}/{name}", status=None)
        logged = [count for (count,) in struct.iter_unpack("Q", Path("log").read_bytes())]
        counts = line_counts("a.out", str(i))
        assert logged[0] > 0
        for line in lines:
            assert (counts[line] > 0) == (logged[line] > 0), (name, line)
            most = logged[line] if line <= program.n_exact_lines else 2**32
            assert logged[line] <= counts[line] <= most, (name, line)


def test_under_continuous_mode_a_killed_child_without_a_file_keeps_its_counts():
    play(build(), "use-all-descriptors fork work 10 raise 9 end wait", "out/p%c")
    assert read().count() == 10
