"""`order`, from a real program's traces to the linker."""

import random
from pathlib import Path

from random_profiles import temporal_profile
from support import profdata, profkit, run

N_FUNCTIONS = 90


def test_lld_lays_the_functions_out_in_that_order():
    functions = "".join(
        f"{'static' if i % 3 == 0 else ''} __attribute__((noinline)) void step{i}(void) {{ sink += {i}; }}\n"
        for i in range(N_FUNCTIONS)
    )
    table = ", ".join(f"step{i}" for i in range(N_FUNCTIONS))
    Path("app.c").write_text(f"""#include <stdlib.h>
        volatile int sink;
        {functions}
        void (*steps[])(void) = {{{table}}};
        int main(int argc, char **argv) {{ for (int i = 1; i < argc; i++) steps[atoi(argv[i])](); }}""")
    run("clang-22", "-O1", "-fprofile-generate", "-ftemporal-profile", "app.c", "-o", "traced")
    rng = random.Random(1)
    for number in range(6):
        run("./traced", *rng.sample(range(N_FUNCTIONS), 30), env={"LLVM_PROFILE_FILE": f"runs/{number}.profraw"})
    profkit("merge", "runs", "-o", "app.profdata")
    profkit("order", "app.profdata", "--num-test-traces=1", "-o", "app.order")
    order = Path("app.order").read_text()
    assert order == profdata("order", "app.profdata", "--num-test-traces=1").out
    assert "\n# app.c\nstep" in order

    linker = ["-fuse-ld=lld-22", "-Wl,--symbol-ordering-file=app.order,--fatal-warnings"]
    run("clang-22", "-O1", "-ffunction-sections", "app.c", *linker, "-o", "app")
    run("./app", 1, 2)
    wanted = [line for line in order.splitlines() if not line.startswith("#")]
    by_address = run("nm", "--numeric-sort", "--format=just-symbols", "app").out.split()
    assert len(wanted) > 50
    assert [symbol for symbol in by_address if symbol in wanted] == wanted


def test_the_order_is_llvms_for_any_number_of_threads():
    Path("traces").write_text(temporal_profile(random.Random(2), 3000, 12))
    expected = profdata("order", "traces").out
    for n_threads in (1, 4):
        assert profkit("order", "-j", n_threads, "traces").out == expected


def test_the_order_of_unrelated_traces_is_llvms():
    """Neighbours share few groups here, which is worked on in another form."""
    rng = random.Random(3)
    names = [f"f{n}" for n in range(900)]
    traces = "".join(f"1\n{','.join(rng.choices(names, k=rng.randint(1, 90)))},\n" for _ in range(60))
    Path("traces").write_text(
        f":ir\n:temporal_prof_traces\n60\n60\n{traces}" + "".join(f"{n}\n1\n1\n1\n" for n in names)
    )
    assert profkit("order", "traces").out == profdata("order", "traces").out


def test_a_file_that_is_no_instrumentation_profile_is_refused():
    Path("samples").write_text("main:1:1\n 1: 1\n")
    assert profdata("order", "samples").out.startswith("# Ordered 0 functions")
    assert "samples: offset 0x0: not an instrumentation profile" in profkit("order", "samples", status=1).err


def test_some_traces_must_be_left_for_the_order():
    Path("traces").write_text(temporal_profile(random.Random(2), 5, 3))
    assert "traces: it has 3 traces" in profkit("order", "--num-test-traces=3", "traces", status=1).err
