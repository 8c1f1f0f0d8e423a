"""LLVM's runtime writes the profile before destructors run, so nothing that they do may cost the earlier counts."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from runtime.helpers import (
    API,
    ARCHIVE,
    FRONT_END,
    IR,
    MCDC,
    bare_host,
    build,
    files,
    library,
    many_functions,
    paused,
    play,
    read,
    read_alone,
    target,
)
from support import run

PLAIN = "out/p.profraw"
IN_MEMORY = {"PROFKIT_RT_AT_EXIT": "1"}


@pytest.mark.parametrize(("end", "status"), [("abort", -6), ("_exit", 0), ("exec-true", 0)])
@pytest.mark.parametrize("link", [(), ("-static",)])
def test_a_sudden_end_leaves_the_plain_file(link, end, status):
    play(build(link=link), f"work 10 call 0 1 5 in-destructor work 1 {end} end", status=status)
    assert (files(), read().count(), read().calls()) == ([Path(PLAIN)], 10, {target(0): 5})


def test_a_static_object_whose_destructor_crashes():
    Path("object.cpp").write_text("struct Object { ~Object() { __builtin_trap(); } } object;")
    play(build(link=(Path("object.cpp").resolve(), "-lstdc++")), "work 10", status=-4)
    assert read_alone(PLAIN).count() == 10


def test_a_sudden_end_leaves_the_plain_file_of_a_plugin():
    play(bare_host(), f"dlopen {library()} 10 in-destructor _exit end")
    assert read_alone(PLAIN).count("library_work") == 10


@pytest.mark.parametrize("name", [PLAIN, "out/%m", "out/%p"])
@pytest.mark.parametrize(("end", "expected"), [("_exit", 10), ("", 11)])
def test_counts_that_are_only_in_memory(name, end, expected):
    play(build(), f"work 10 in-destructor work 1 {end} end", name, env=IN_MEMORY)
    assert (read().count(), len(files())) == (expected, 1)


def test_a_destructor_that_closes_the_file_object():
    play(build(flags=IR + API), "object own 0 work 10 in-destructor close-all end")
    assert read("own").count() == 10


def test_late_counts_join_the_profile_that_is_there():
    play(build(flags=MCDC), "work 10 decide 1 1 in-destructor work 1 decide 0 0 end")
    play(build(flags=MCDC), "work 11 decide 1 1 decide 0 0", "early/p", env=IN_MEMORY)
    assert (files(), Path(PLAIN).stat().st_size) == ([Path(PLAIN)], Path("early/p").stat().st_size)
    assert (read().count(), read()["decide"]) == (11, read("early/p")["decide"])


@pytest.mark.parametrize("is_large", [False, True])
def test_late_calls_do_not_add_a_second_profile(is_large):
    program = build(link=(many_functions(IR[0]),) if is_large else ())
    play(program, "work 10 call 0 1 5 in-destructor end", "early")
    play(program, "work 10 call 0 1 5 in-destructor work 1 call 0 1 1 end")
    assert Path(PLAIN).stat().st_size == Path("early").stat().st_size
    assert (files(), read().count(), read().count(target(0))) == ([Path(PLAIN)], 11, 6)


def test_a_pool_keeps_what_destructors_count_however_they_end():
    play(build(), "work 10 in-destructor work 1 call 0 1 5 abort end", "out/%m", -6)
    assert (read().count(), read().calls()) == (11, {target(0): 5})


def test_late_counts_stay_out_of_a_profile_that_has_replaced_their_own():
    with paused(build(), "work 100 in-destructor pause work 10 end"):
        play(build(), "work 1")
        size = Path(PLAIN).stat().st_size
    Path("first").write_bytes(Path(PLAIN).read_bytes()[:size])
    assert (read("first").count(), read().count()) == (1, 11)


def test_a_pipe_gets_one_profile():
    os.mkfifo("pipe")
    with Path("copy").open("wb") as copy, subprocess.Popen(["cat", "pipe"], stdout=copy):
        play(build(flags=IR + API), "work 10 in-destructor dump end", "pipe")
    assert read("copy").count() == 10


@pytest.mark.parametrize("flags", [IR, FRONT_END])
@pytest.mark.parametrize("end", ["", "_exit"])
def test_a_destructor_that_forks(flags, end):
    play(build(flags=flags), f"work 10 in-destructor work 100 fork work 1 {end} end wait end")
    assert (files(), read().count()) == ([Path(PLAIN)], 111)


def test_a_new_name_without_a_write_counts_nothing_twice():
    play(build(flags=IR + API), "work 10 in-destructor work 1 name out/late end")
    assert (len(files()), read().count()) == (2, 11)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("env", [{}, IN_MEMORY])
def test_a_file_that_a_destructor_names_and_writes_gets_the_whole_run(env, is_large):
    program = build(flags=IR + API, link=(many_functions(IR[0]),) if is_large else ())
    play(program, "work 10 call 0 1 5 in-destructor work 1 name late write end", env=env)
    assert (read("late").count(), read("late").calls()) == (11, {target(0): 5})


def test_a_thread_that_counts_into_blank_pages_while_the_exit_writes():
    names = [f"f{i}" for i in range(12000)]
    functions = "".join(f"void {name}(int x) {{ if (x & 1) sink++; if (x & 2) sink--; }}\n" for name in names)
    Path("all.c").write_text(f"""#include <pthread.h>
        volatile int sink, has_begun; pthread_t thread;
        {functions}
        void (*all[])(int) = {{{", ".join(names)}, 0}};
        void *call_all(void *nothing) {{
            has_begun = 1;
            for (int i = 0; all[i]; i++) {{ all[i](0); for (volatile int k = 0; k < 300; k++); }}
            return nothing;
        }}
        __attribute__((destructor)) void join(void) {{ pthread_join(thread, 0); }}
        int main(void) {{ pthread_create(&thread, 0, call_all, 0); while (!has_begun); }}""")
    run("clang-22", *FRONT_END, "all.c", ARCHIVE)
    for i in range(20):
        play("./a.out", "", f"out/{i}")
    profile = read()
    assert {profile.count(name) for name in names} == {20}


def test_a_child_that_a_destructor_waits_for_keeps_its_call_targets():
    with paused(build(), "fork call 0 1 5 pause _exit end in-destructor wait end"):
        time.sleep(0.2)  # for the parent to get that far
    assert (files(), read().calls()) == ([Path(PLAIN)], {target(0): 5})


def test_a_destructor_that_leaves_no_way_to_add_its_counts_brings_no_warning():
    play(build(), "work 10 in-destructor use-all-descriptors work 1 end")
    assert read().count() == 10
