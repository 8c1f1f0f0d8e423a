"""The functions that a program may call."""

import random
from collections import Counter
from pathlib import Path

import pytest
from runtime.helpers import API, FRONT_END, IR, KILL, MCDC, build, files, paused, play, read, target
from support import CLANG_RELEASES

POOL = "out/%m.profraw"


def program(**options):
    return build(flags=IR + API, **options)


def stock(**options):
    return program(runtime=(), **options)


@pytest.mark.parametrize(
    "script",
    [
        "work 1 call 0 1 1 reset work 10 call 1 1 2 dump work 100 call 2 1 3",
        "reset work 1 dump work 10 reset work 100 call 0 2 1 dump work 1000",
        "work 1 call 0 1 1 write reset work 10 call 0 2 1",
        "work 1 name {0}/a%m work 10 dump name {0}/b%m reset work 100 dump",
    ],
)
@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_regions_are_those_of_the_stock_runtime(release, script):
    play(program(release=release), script.format("ours"), "ours/%m")
    play(stock(release=release), script.format("stock"), "stock/%m", env={"IS_LLVM": 1}, quiet=False)
    ours, theirs = (read(*files(name), release=release) for name in ("ours", "stock"))
    assert ours.count() == theirs.count()
    # LLVM's runtime keeps the values that a reset has emptied.
    assert ours.calls() == {name: count for name, count in theirs.calls().items() if count}


def test_a_reset_keeps_what_others_put_in_the_pool():
    play(program(), "work 1000 call 0 1 5", POOL)
    play(program(), f"work 1 call 0 2 1 reset work 10 call 1 1 3 {KILL}", POOL, -9)
    assert (len(files()), read().count(), read().calls()) == (1, 1010, {"target_000": 5, "target_001": 3})


def test_a_reset_in_a_child_keeps_the_parents_counts():
    play(program(), "work 1000 fork work 1 reset work 10 end wait")
    assert read().count() == 1010


def test_counts_survive_a_kill_after_a_dump_and_a_reset():
    play(program(), f"work 1 dump work 10 reset work 100 {KILL}", status=-9)
    assert read().count() == 101


def test_a_new_name_takes_only_this_runs_counts():
    play(program(), "work 1000 call 0 1 5", POOL)
    play(program(), f"work 1 call 0 2 1 name new/p work 10 {KILL}", POOL, -9)
    assert (read().count(), read().calls()) == (1000, {"target_000": 5})
    assert (read(*files("new")).count(), read(*files("new")).calls()) == (11, {"target_000": 1, "target_001": 1})


def test_a_new_name_while_threads_count():
    renames = "".join(f"name out/{i} " for i in range(30))
    play(build(flags=(*IR, *API, "-fprofile-update=atomic")), f"start-threads 2 0 8 200000 {renames} join-threads")
    assert files() == [Path("out/29")]
    assert (read().count("dispatch"), sum(read().calls().values())) == (3_200_000, 3_200_000)


def test_continuous_mode_fixes_the_name_and_ignores_a_dump():
    play(program(), "work 1 name other dump work 10", "out/p%c")
    assert (read().count(), Path("other").exists()) == (11, False)


@pytest.mark.parametrize("flags", [MCDC, (*IR, "-mllvm", "-pgo-block-coverage")], ids=["bitmap", "bytes"])
def test_each_region_gets_its_own_flags(flags):
    script = "reset decide 0 0 name {0}/a write reset decide 0 0 decide 1 1 name {0}/b write reset name {0}/c"
    play(build(flags=flags + API), "decide 1 0", POOL)
    play(build(flags=flags + API), script.format("ours"), POOL)
    Path("stock").mkdir()
    play(build(flags=flags + API, runtime=()), script.format("stock"), "unused", env={"IS_LLVM": 1})
    for name in "abc":
        assert read(f"ours/{name}")["decide"] == read(f"stock/{name}")["decide"]


def test_earlier_runs_decisions_do_not_follow_to_a_new_name():
    play(build(flags=MCDC + API), "decide 1 0", POOL)
    play(build(flags=MCDC + API), "name new/p buffer new/buffer 0 1 1", POOL)
    play(build(flags=MCDC + API), "buffer new/own 0 1 1", POOL)
    assert any(read()["decide"].bitmap)
    assert not any(read(*files("new"))["decide"].bitmap)


@pytest.mark.parametrize("remove", [Path.unlink, lambda path: path.rename("uploaded")], ids=["deleted", "renamed"])
def test_a_file_taken_away_comes_back_with_the_unsaved_counts(remove):
    play(program(), "work 1000 call 0 1 5", POOL)
    with paused(program(), "work 100 write work 10 call 0 1 1 pause work 1", POOL):
        remove(*files())
    assert (read().count(), read().calls()) == (11, {"target_000": 1})
    assert not Path("uploaded").exists() or read("uploaded").count() == 1100


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_a_buffer_holds_this_runs_counts_and_late_values(release):
    play(program(release=release), "work 1000 call 0 1 5", POOL)
    assert play(program(release=release), "work 10 write work 1 buffer mine 0 200 2", POOL).out == "0\n0\n"
    profile = read("mine", release=release)
    assert (profile.count(), profile.calls()) == (11, {target(i): 2 for i in range(200)})


@pytest.mark.parametrize("release", CLANG_RELEASES)
def test_merging_from_a_buffer(release):
    play(program(release=release), "work 1 buffer buffer 0 1 1", "unused")
    play(program(release=release), "work 10 call 0 2 1 copy 8 3", "file")
    play(stock(release=release), "work 100 call 0 3 1", "stock")
    assert play(program(release=release), "work 1000 merge buffer merge file merge stock").out == "0\n" * 6
    profile = read(release=release)
    assert (profile.count(), profile.sizes()) == (1111, {8: 3})
    assert profile.calls() == {"target_000": 3, "target_001": 2, "target_002": 1}


def test_a_foreign_or_damaged_buffer_is_refused_whole():
    play(build("small.c"), name="foreign")
    play(stock(), "work 100 call 0 3 1", "good")
    good = Path("good").read_bytes()
    damaged = [good[:size] for size in (0, 8, 100, len(good) // 2, len(good) - 8)]
    damaged += [good[:at] + b"\xff" * 8 + good[at + 8 :] for at in (8, 16, 24, 32, 40, 48, 72, 80, 160, 176)]
    for i, content in enumerate(damaged):
        Path(f"{i}").write_bytes(content)
    script = "".join(f"merge {name} " for name in ["foreign", *range(len(damaged))])
    assert play(program(), f"work 1 {script}").out == "1\n" * 2 * (len(damaged) + 1)
    assert read().count() == 1


def test_a_file_object_without_merging():
    for _ in range(2):
        play(program(), "work 1 object mine 0 work 10 call 0 1 1 write work 100")
    assert (read("mine").count(), read("mine").calls(), files()) == (111, {"target_000": 1}, [])


def test_a_look_at_the_counters_does_not_end_continuous_mode():
    for _ in range(2):
        play(program(), f"peek 0 work 10 {KILL}", "out/%m%c", -9)
    assert read().count() == 20


@pytest.mark.parametrize("name", ["out/p", "out/p%c"])
def test_a_file_object_with_merging(name):
    play(program(), "work 1 object mine 1 work 10 write", name)
    size = Path("mine").stat().st_size
    play(program(), f"work 100 object mine 1 work 1000 {KILL}", name, -9)
    assert (read("mine").count(), Path("mine").stat().st_size, files()) == (1111, size, [])


def test_reading_the_counters_shows_only_this_run():
    front_end = build(flags=FRONT_END + API)
    outputs = [play(front_end, "work 12345 peek 12345 write reset peek 12345", POOL).out for _ in range(2)]
    assert outputs == ["2\n0\n0\n"] * 2  # the function, and the loop that calls it
    assert read().count() == 2 * 12345


def test_starting_by_hand():
    by_hand = build(flags=(*IR, *API, "-DBY_HAND"))
    play(by_hand, "work 1")
    assert "has no name" in play(by_hand, "write", quiet=False).err
    assert files() == []
    play(by_hand, "work 1 call 0 1 1 initialize work 10 write write work 100 call 0 1 1")
    assert (read().count(), read().calls()) == (11, {"target_000": 1})
    play(by_hand, f"work 1 initialize at-exit work 20 {KILL}", status=-9)
    assert read().count() == 21


def test_the_order_file():
    flags = (*IR, "-forder-file-instrumentation")
    Path("dump.c").write_text("""int __llvm_orderfile_dump(void);
        __attribute__((destructor)) static void dump(void) { __llvm_orderfile_dump(); }""")
    play(build("small.c", flags, 16, (Path("dump.c").resolve(),)), name="ours")
    play(build("small.c", flags, 16, (Path("dump.c").resolve(),), runtime=()), name="stock")
    assert any(Path("ours.order").read_bytes())
    assert Path("ours.order").read_bytes().startswith(Path("stock.order").read_bytes())


class Model:
    """What random scripts should leave, summed over all files."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.kept = Counter()

    def script(self, depth=0, *, dumped=False):
        words, unsaved = [], Counter()
        for _ in range(self.random.randint(3, 12)):
            step = self.random.choice(["work", "call", "call", "write", "dump", "reset", "name", "fork"])
            n, first, width = self.random.randint(1, 99), self.random.randrange(100), self.random.randint(1, 100)
            if step == "work":
                words.append(f"work {n}")
                unsaved["work"] += n
            elif step == "call":
                words.append(f"call {first} {width} {n}")
                unsaved.update({target(first + i): n for i in range(width)})
            elif step == "name":
                words.append(f"name out/{self.random.choice(['a', 'b', '%m', '%2m-'])}")
            elif step == "fork":
                words += ["fork", self.script(depth + 1, dumped=dumped), "end"] if depth < 2 else []
            else:
                words.append(step)
                self.kept += unsaved if step != "reset" and not dumped else Counter()
                unsaved.clear()
                dumped = step == "dump" or (dumped and step == "write")
        self.kept += Counter() if dumped else unsaved
        return " ".join([*words, "wait"])


@pytest.mark.parametrize("seed", range(10))
def test_random_scripts_count_each_event_once(seed):
    model = Model(seed)
    for _ in range(6):
        play(program(), model.script(), POOL)
    profile = read()
    assert {"work": profile.count(), **profile.calls()} == {"work": 0, **model.kept}
