"""How a watched merge starts and ends, and what it does with the directory."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import PROFKIT, profkit
from watch.helpers import (
    REMOVE,
    STATE,
    either_mode,
    left,
    ordinary,
    put,
    raw,
    result,
    wait_for_a_round,
    wait_until,
    watch,
    watching,
)

# A shell runs its traps between commands, and at once during `wait`.
AWAIT_SIGNAL = "tail --pid=$$ -f /dev/null & : > ready; wait"


@either_mode
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_it(mode, number):
    with watching(*mode, prefix=["env", "--default-signal"]) as watcher:
        put("a.profraw", raw(1))
        assert watcher.stop(number) == ""
    assert result() == ordinary()
    assert left() == ([f"{STATE.name}/sum"] if mode else ["a.profraw"])


@pytest.mark.parametrize(("script", "status"), [("true", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_it_ends_with_the_commands_status_and_writes_the_profile(script, status):
    Path("all").write_bytes(raw(1))
    done = watch(REMOVE, command=["sh", "-c", f"echo hello; cp all in/a.profraw; {script}"], status=status)
    assert (done.out, done.err) == ("hello\n", "") and result() == ordinary()


def test_the_commands_words_are_its_own():
    put("a.profraw", raw(1))
    Path("words").write_text("expanded")
    assert watch(command=["echo", "@words", "@repo//x", "--", "-o", "--help"]).out == "@words @repo//x -- -o --help\n"


def test_a_failed_merge_fails_a_command_that_succeeded():
    assert "none arrived" in watch(status=1).err
    watch(command=["sh", "-c", "exit 7"], status=7)
    assert "nowhere: cannot run" in watch(command=["nowhere"], status=127).err
    assert not Path("out").exists()


def test_a_signal_is_passed_on_and_what_the_command_then_writes_is_merged():
    Path("all").write_bytes(raw(1))
    script = f"trap 'read _ <resume; cp all in/a.profraw; exit 3' TERM; {AWAIT_SIGNAL}"
    os.mkfifo("resume")
    with watching(REMOVE, "--", "sh", "-c", script) as watcher:
        wait_until(Path("ready").exists)
        watcher.process.terminate()
        Path("resume").write_text("\n")  # it opens once the command has got the signal
        assert watcher.process.wait(120) == 3
    assert result() == ordinary()


@pytest.mark.parametrize(("handler", "status"), [("-", -signal.SIGINT), ("exit 3", 3)])
def test_ctrl_c_writes_the_profile_and_stops_a_script_if_it_stopped_the_command(handler, status):
    put("a.profraw", raw(1))
    script = f"trap '{handler}' INT; {AWAIT_SIGNAL}"
    master, terminal = os.openpty()
    with_terminal = ["env", "--default-signal", "setsid", "--ctty"]
    command = [*with_terminal, PROFKIT, "merge", "--watch=in", REMOVE, "-o", "out", "--", "sh", "-c", script]
    with open(master, "wb", buffering=0) as keyboard, subprocess.Popen(command, stdin=terminal) as watcher:
        try:
            os.close(terminal)
            wait_until(Path("ready").exists)
            keyboard.write(b"\x03")
            assert watcher.wait(120) == status
        finally:
            watcher.kill()
    assert result() == ordinary()


def test_a_command_that_ignores_the_signal_is_not_waited_for_for_ever():
    put("a.profraw", raw(1))
    with watching("--", "sh", "-c", "trap '' TERM; echo $$ > pid; exec sleep 600") as watcher:
        wait_until(lambda: Path("pid").exists() and Path("pid").read_text())
        try:
            assert "finishing without it" in watcher.stop(status=143)
        finally:
            os.kill(int(Path("pid").read_text()), signal.SIGKILL)
    assert result() == ordinary()


def test_files_are_removed_while_it_runs_and_their_names_can_be_used_again():
    with watching(REMOVE) as watcher:
        for seed in range(2):
            put("deep/er/a.profraw", raw(seed))
            wait_until(lambda: left() == [f"{STATE.name}/spare", f"{STATE.name}/sum"])
        watcher.stop()
    assert result() == ordinary()


@pytest.mark.parametrize("change", ["none", "append", "overwrite", "replace", "delete"])
def test_a_file_that_stays_may_change_after_it_was_merged(change):
    put("a.profraw", raw(1))
    put("b.profraw", raw(2))
    path = Path("in/a.profraw")
    with watching("--failure-mode=all") as watcher:
        wait_for_a_round(watcher, keeps_marker=True)  # deleting it would be a change too
        before = path.stat()
        if change in ("replace", "delete"):
            path.unlink()
        if change in ("append", "overwrite", "replace"):
            with path.open("r+b" if change == "overwrite" else "ab") as file:
                file.write(raw(4))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        put("c.profraw", raw(3))
        watcher.stop()
    assert result() == ordinary("--failure-mode=all", inputs="in")


def test_bad_files_are_set_aside_and_judged_over_all_runs():
    for seed in range(3):
        put(f"{seed}.profraw", raw(seed))
    put("cut.profraw", raw(3)[:200])
    done = watch(REMOVE, status=1)
    (aside,) = (STATE / "bad").iterdir()
    assert f"set aside as {aside}: offset" in done.err and "1 of 4 inputs cannot be used" in done.err
    assert aside.read_bytes() == raw(3)[:200] and not Path("out").exists()

    put("cut.profraw", raw(4)[:200])
    put("empty.profraw", b"")
    assert "2 of 6 inputs cannot be used" in watch(REMOVE, status=1).err
    assert "more than --max-loss=49" in watch(REMOVE, "--failure-mode=all", "--max-loss=49", status=1).err
    account = profkit("merge", "all", "-o", "expected", "--failure-mode=all").err.splitlines()[-1]
    assert account in watch(REMOVE, "--failure-mode=all", "--max-loss=50").err
    assert result() == Path("expected").read_bytes()

    shutil.rmtree(STATE / "bad")
    watch(REMOVE)
    assert result() == Path("expected").read_bytes()


def test_what_is_no_profile_or_lies_elsewhere_is_left_where_it_is():
    put("a.profraw", raw(1))
    put("notes.txt", b"# only a comment\n")
    put("test.log", b"all 12 tests passed\n")
    Path("elsewhere").mkdir()
    for folder in ("elsewhere", "all"):
        Path(folder, "b.profraw").write_bytes(raw(2))
    Path("in/link").symlink_to("../elsewhere")
    Path("in/dangling").symlink_to("nowhere")
    os.mkfifo("in/pipe.profraw")
    for _ in range(2):
        done = watch(REMOVE, "--failure-mode=all")
        assert "in/test.log" in done.err and "a symbolic link leads to it" in done.err
        assert result() == ordinary("--failure-mode=all")
    assert {"notes.txt", "test.log"} < set(left()) and Path("elsewhere/b.profraw").exists()


def test_any_file_name_will_do():
    for seed, name in enumerate(["x" * 247 + ".profraw", "x" * 246 + "y.profraw", "a\nb", "-", "99999999999999999999"]):
        put(name, raw(seed))
    watch(REMOVE)
    assert result() == ordinary() and left() == [f"{STATE.name}/sum"]


@either_mode
def test_the_output_in_the_directory_is_no_input(mode):
    for seed in range(2):
        put(f"{seed}.profraw", raw(seed))
        watch(*mode, "-o", "in/merged.profdata")
        assert Path("in/merged.profdata").read_bytes() == ordinary()


def test_a_second_watcher_is_refused_unless_both_only_read():
    put("a.profraw", raw(1))
    with watching():
        watch()
        assert "another profkit is watching it" in watch(REMOVE, status=1).err
    watch(REMOVE)
    assert result() == ordinary()


def test_no_other_merge_passes_over_the_state():
    put("a.profraw", raw(1))
    watch(REMOVE)
    put("b.profraw", raw(2))
    assert "going on from 1 files" in watch().err
    for arguments in (["in"], [f"{STATE}/"], ["--watch", ".", "--", "true"]):
        assert (
            "holds the counts of files" in profkit("merge", "-o", "x", "--failure-mode=warn", *arguments, status=1).err
        )


def test_deleting_the_directory_starts_afresh():
    with watching(REMOVE) as watcher:
        Path("in/a.profraw").write_bytes(raw(1))
        wait_for_a_round(watcher)
        wait_until(lambda: left() == [f"{STATE.name}/spare", f"{STATE.name}/sum"])
        Path("in").rename("gone")
        put("b.profraw", raw(2))
        assert "starting afresh" in watcher.stop()
    assert result() == ordinary()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sample"], "only instrumentation profiles"),
        (["--gcc"], "only instrumentation profiles"),
        (["--normalize"], "cannot be used with --watch"),
        (["-f", "list"], "cannot be used with --watch"),
        (["--weighted-input=2,a"], "cannot be used with --watch"),
        (["--supplement-instr-with-sample=a"], "cannot be used with --watch"),
        (["--dump-input-file-list"], "cannot be used with --watch"),
        (["--shard=1/2"], "cannot be used with --watch"),
        (["--intermediate", "--sparse"], "give it to the last merge"),
        (["--loss-report=in/loss"], "a later run would take it for an input"),
        (["--loss-report=nowhere/loss"], "nowhere/loss: cannot write"),
        (["--subtract=2,in/a.profraw"], "it would be removed before it is subtracted"),
        (["a.profraw"], "takes no other inputs"),
        (["-o", "-"], "name a file with -o"),
        (["-o", "nowhere/out"], "nowhere/out: cannot write"),
        (["-o", STATE / "sum"], "the output cannot be in"),
        (["--function=("], "regular expression"),
        (["--remapping-file=nowhere"], "nowhere"),
        (["--watch=in/a.profraw"], "Not a directory"),
        (["--watch="], "needs a directory"),
    ],
)
def test_a_job_that_cannot_work_is_refused_before_the_command_runs(flags, message):
    put("a.profraw", raw(1))
    assert message in watch(REMOVE, *flags, command=["touch", "ran"], status=1).err
    assert left() == ["a.profraw"] and not Path("ran").exists()


def test_removing_needs_watching():
    assert "needs --watch" in profkit("merge", REMOVE, "a", "-o", "out", status=1).err
