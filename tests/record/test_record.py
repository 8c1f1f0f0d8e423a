"""profkit record, as its users run it."""

import os
import pty
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import BUILD, PROFKIT, profkit, run

SOFTWARE = ["record", "--method=software", "-o", "app.data"]
BOTH_WAYS = pytest.mark.parametrize("method", ["software", "timer"])


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    program = tmp_path_factory.mktemp("subject") / "subject"
    flags = ["-O1", "-g", "-fno-omit-frame-pointer", "-pthread"]
    run("clang-22", *flags, Path(__file__).parent / "subject.c", "-o", program)
    return program


def profile(binary, *flags):
    profkit("gen", f"--binary={binary}", "--perfdata=app.data", "--format=text", "-o", "app.txt", *flags)
    return Path("app.txt").read_text()


def head_counts(text):
    return {name: int(head) for name, total, head in re.findall(r"(?m)^(\S.*):(\d+):(\d+)$", text) if int(total)}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


@pytest.fixture
def start(subject):
    """Starts recording a program that runs until a file named `told` appears. Gives the recorder and its child."""
    recorders = []

    def start_recorder(method):
        command = [PROFKIT, "record", f"--method={method}", "-o", "app.data", subject, "until-told"]
        recorder = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0)
        recorders.append(recorder)
        assert recorder.stdout.readline() == "ready\n"
        return recorder, int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text())

    yield start_recorder
    for recorder in recorders:
        if recorder.poll() is None:
            os.killpg(recorder.pid, signal.SIGKILL)
        Path("told").touch()
        recorder.communicate()


def test_counts_follow_how_often_code_runs_and_not_how_long_it_takes(subject):
    result = profkit("record", "-o", "app.data", "--", subject, "work")
    assert re.fullmatch(r"app.data: [\d,]+ samples with \w+ branch stacks, [\d.]+ MB\n", result.err)
    heads = head_counts(profile(subject))
    assert heads["quick"] / heads["slow"] == pytest.approx(3, rel=0.05)


def test_perf_and_llvm_profgen_read_the_recording(subject):
    summary = profkit(*SOFTWARE, "--depth=20", subject, "work").err
    lines = run("perf", "script", "-i", "app.data", "-F", "ip,sym,brstack").out.splitlines()
    assert f" {len(lines):,} samples" in summary
    assert max(line.count("0x") for line in lines) == 40 and any(" slow " in line for line in lines)
    run("llvm-profgen-22", f"--binary={subject}", "--perfdata=app.data", "--format=text", "-o", "llvm.txt")
    assert Path("llvm.txt").read_text() == profile(subject, "--fit-counts=0")


def test_call_stacks_give_contexts(subject):
    profkit(*SOFTWARE, "-g", subject, "work")
    text = profile(subject, "--csspgo-preinliner=0", "--gen-cs-nested-profile=0")
    callers = {re.sub(r":[\d.]+", "", name) for name in head_counts(text) if name.endswith("quick]")}
    assert callers == {"[main @ work @ quick]", "[main @ work @ middle @ quick]"}


def forbidding(*calls):
    """A prefix that runs a command under a seccomp filter that refuses the system calls, as containers do."""
    rules = "".join(
        f"BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_{call}, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1)," for call in calls
    )
    Path("forbid.c").write_text(f"""
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        struct sock_filter rules[] = {{BPF_STMT(BPF_LD | BPF_ABS, 0), {rules} BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)}};
        int main(int argc, char **argv) {{
            struct sock_fprog filter = {{sizeof rules / sizeof *rules, rules}};
            return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) ||
                   execv(argv[1], argv + 1);
        }}""")
    run("gcc", "forbid.c", "-o", "forbid")
    return ["./forbid", BUILD / "profkit"]  # LeakSanitizer needs ptrace itself


@pytest.mark.parametrize("without_perf_events", [False, True])
def test_timer_samples(subject, without_perf_events):
    program = forbidding("perf_event_open") if without_perf_events else [PROFKIT]
    assert "timer samples" in run(*program, "record", "--method=timer", "-g", "-o", "app.data", subject, "work").err
    assert re.search(r" slow\n.* work\n.* main\n", run("perf", "script", "-i", "app.data", "-F", "ip,sym").out)
    assert "slow" in head_counts(profile(subject))


@pytest.mark.parametrize("call", ["ptrace", "process_vm_readv"])
def test_a_system_that_forbids_tracing_is_named_and_the_command_does_not_run(call):
    result = run(*forbidding(call, "perf_event_open"), "record", "touch", "ran", status=1)
    assert f"forbids tracing the command ({call}:" in result.err and "seccomp" in result.err
    assert not Path("ran").exists() and not Path("perf.data").exists()


def test_hardware_that_is_forbidden_names_the_setting():
    result = run(*forbidding("perf_event_open"), "record", "--method=hardware", "true", status=1)
    assert "kernel.perf_event_paranoid" in result.err


def test_a_recorder_under_another_is_told_so():
    inner = [BUILD / "profkit", "record", "--method=software", "true"]
    assert "another recorder is tracing" in profkit(*SOFTWARE, *inner, status=1).err


@BOTH_WAYS
def test_threads_children_and_an_exec_from_a_thread(subject, method):
    profkit("record", f"--method={method}", "-o", "app.data", "sh", "-c", f"{subject} family; true")
    assert {"in_thread", "in_child", "slow"} <= head_counts(profile(subject)).keys()


def test_libraries_that_take_turns_at_one_address(subject):
    for name, operation in [("one", "+="), ("two", "^=")]:
        loop = f"for (volatile long i = 0, x = 0; i < 100000000; i++) x {operation} i;"
        Path(f"{name}.c").write_text(f"void {name}(void) {{ {loop} }} void plugin(void) {{ {name}(); }}")
        run("gcc", "-g", "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so")
    profkit(*SOFTWARE, subject, "plugins", "./one.so", "./two.so")
    for name in ["one", "two"]:
        os.rename(f"{name}.so", "renamed.so")
        assert name in head_counts(profile("renamed.so"))


@BOTH_WAYS
def test_the_command_keeps_its_streams_arguments_and_status(method):
    script = 'cat; printf "%s|" "$@" "$WORD" >&2; exit 42'
    command = ["record", "-q", f"--method={method}", "sh", "-c", script, "sh", "-o", "@file", "--", ""]
    result = profkit(*command, stdin=b"in\0put", env={"WORD": "kept"}, status=42)
    assert result.stdout == b"in\0put" and result.err.startswith("-o|@file|--||kept|")


@BOTH_WAYS
def test_the_command_inherits_only_what_it_would_have(method):
    setup = ["env", "--ignore-signal=CHLD,HUP", "--block-signal=USR1"]
    for command in [["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]]:
        assert run(*setup, BUILD / "profkit", "record", f"--method={method}", *command).out == run(*setup, *command).out


@BOTH_WAYS
@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGINT])
def test_the_recorder_dies_as_the_command_did(method, number):
    script = f"import os, signal; signal.signal(2, signal.SIG_DFL); os.kill(os.getpid(), {number.value})"
    profkit("record", f"--method={method}", "/usr/bin/python3", "-c", script, status=-number)
    run("perf", "script", "-i", "perf.data")


def test_system_calls_are_not_disturbed(subject):
    profkit(*SOFTWARE, "--frequency=20000", subject, "system-calls")


def test_system_calls_are_repaired_where_there_are_no_perf_events(subject):
    run(*forbidding("perf_event_open"), *SOFTWARE, "--frequency=20000", subject, "system-calls")


def skip_without_perf_events():
    if "forbids perf_event_open" in profkit("record", "--method=hardware", "true", status=None).err:
        pytest.skip("this system forbids perf_event_open")


@pytest.mark.parametrize(
    ("behaviour", "sampled"), [("long-calls", {"slow"}), ("long-calls-blocked", {"slow", "in_child"})]
)
def test_no_thread_is_stopped_inside_a_system_call(subject, behaviour, sampled):
    skip_without_perf_events()
    profkit(*SOFTWARE, "--frequency=20000", subject, behaviour)
    assert sampled <= head_counts(profile(subject)).keys()


@pytest.mark.parametrize("without_perf_events", [False, True])
def test_the_recorder_works_less_than_its_threads_at_any_frequency(subject, without_perf_events):
    """It compares processor times, which a busy machine does not change."""
    program = forbidding("perf_event_open") if without_perf_events else [BUILD / "profkit"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    threads_seconds = float(run(*program, *SOFTWARE, "--frequency=100000", subject, "crowd").out)
    recorder_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before - threads_seconds
    assert recorder_seconds < threads_seconds * 0.5
    assert "slow" in head_counts(profile(subject))


def test_hardware_samples_taken_branches_at_a_fixed_period():
    tracing = ["strace", "-v", "-o", "calls", "-e", "trace=perf_event_open"]
    run(*tracing, BUILD / "profkit", "record", "--method=hardware", "-F", "1000", "true", status=None)
    event = Path("calls").read_text().splitlines()[0]
    assert "sample_period=1000003," in event and " freq=0," in event
    if "AuthenticAMD" in Path("/proc/cpuinfo").read_text():
        assert re.search(r"type=PERF_TYPE_RAW, size=[^,]+, config=0xc4,", event)
    else:
        assert re.search(r"config=(0x20c4|PERF_COUNT_HW_BRANCH_INSTRUCTIONS),", event)


def test_a_recording_goes_on_in_an_older_file_that_has_hard_links(subject):
    Path("app.data").write_text("old")
    os.link("app.data", "link")
    profkit(*SOFTWARE, subject, "work")
    assert Path("link").samefile("app.data") and "slow" in head_counts(profile(subject))


@pytest.mark.parametrize(
    "behaviour",
    [
        "transfers",
        "transfers-with-signals",
        "zero-copy",
        "messages",
        "children",
        "reader-leaves",
        "handled-signal",
        "steady-signals",
    ],
)
def test_interrupted_calls_give_what_they_would_have(behaviour):
    run("gcc", "-O1", Path(__file__).parent / "calls.c", "-o", "calls")
    run("./calls", behaviour)
    profkit(*SOFTWARE, "./calls", behaviour)


@BOTH_WAYS
def test_a_signal_to_the_recorder_reaches_the_command(start, subject, method):
    recorder, _ = start(method)
    recorder.terminate()
    assert recorder.wait(60) == -signal.SIGTERM
    assert "slow" in head_counts(profile(subject))


def test_an_interrupt_from_the_terminal_arrives_once():
    script = "trap 'echo caught' INT; echo ready; read line; read line"
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(PROFKIT, [PROFKIT, *SOFTWARE, "sh", "-c", script])
    seen = b""
    for awaited, typed in [(b"ready", b"\3"), (b"caught", b"\n\n"), (b"app.data", b"")]:
        while awaited not in seen:
            seen += os.read(terminal, 1000)
        os.write(terminal, typed)
    assert os.waitpid(pid, 0)[1] == 0 and seen.count(b"caught") == 1
    os.close(terminal)


@BOTH_WAYS
def test_job_control(start, method):
    recorder, child = start(method)
    os.killpg(recorder.pid, signal.SIGTSTP)
    assert os.WSTOPSIG(os.waitpid(recorder.pid, os.WUNTRACED)[1]) == signal.SIGTSTP and state_of(child) in "tT"
    os.killpg(recorder.pid, signal.SIGCONT)
    Path("told").touch()
    assert recorder.wait(60) == 0


@BOTH_WAYS
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_command_that_stops_itself_stops_the_job(method, send):
    command = [PROFKIT, "record", f"--method={method}", "sh", "-c", "kill -TSTP $$; exit 7"]
    recorder = subprocess.Popen(command, process_group=0)
    try:
        wait_until(lambda: state_of(recorder.pid) == "T")
        assert os.WSTOPSIG(os.waitpid(recorder.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
        send(recorder.pid, signal.SIGCONT)
        assert recorder.wait(60) == 7
    finally:
        if recorder.poll() is None:
            os.killpg(recorder.pid, signal.SIGKILL)


@BOTH_WAYS
def test_a_command_that_is_stopped_stays_so_until_it_is_continued(start, method):
    recorder, child = start(method)
    os.kill(child, signal.SIGSTOP)
    wait_until(lambda: "ShdPnd:\t0000000000000000" in Path(f"/proc/{child}/status").read_text())
    Path("told").touch()
    with pytest.raises(subprocess.TimeoutExpired):
        recorder.wait(0.3)
    os.kill(child, signal.SIGCONT)
    assert recorder.wait(60) == 0


@BOTH_WAYS
def test_a_killed_recorder_leaves_the_program_running_and_a_usable_file(start, subject, method):
    recorder, _ = start(method)
    wait_until(lambda: Path("app.data").exists() and Path("app.data").stat().st_size > 20000)
    recorder.kill()
    recorder.wait()
    Path("told").touch()
    assert recorder.stdout.read() == "done\n"
    assert "slow" in head_counts(profile(subject))
    fields = "ip,sym" if "timer" in method else "brstacksym"
    assert "slow" in run("perf", "script", "-i", "app.data", "-F", fields).out


@pytest.mark.parametrize(("command", "status"), [("./absent", 127), ("/dev/null", 126)])
def test_a_command_that_cannot_run_spares_the_old_recording(command, status):
    Path("app.data").write_text("old")
    assert f"{command}: cannot run" in profkit(*SOFTWARE, command, status=status).err
    assert Path("app.data").read_text() == "old"


def test_a_full_disk_does_not_stop_the_command(subject):
    result = run(
        "sh",
        "-c",
        f'ulimit -f 400; exec "$@" sh -c "{subject} work; echo finished"',
        "sh",
        PROFKIT,
        *SOFTWARE,
        status=1,
    )
    assert result.out == "finished\n" and "app.data: cannot write" in result.err


def test_recording_into_a_pipe(subject):
    run("bash", "-c", f"{PROFKIT} record --method=software -o >(cat >app.data) {subject} work; wait $!")
    assert "slow" in head_counts(profile(subject))
    assert "/slow+0x0/" in run("perf", "script", "-i", "app.data", "-F", "brstacksym").out


def test_instructions_that_cannot_be_followed_are_reported(subject):
    assert re.search(r"cannot be followed, such as 'p(ush|op)fq'", profkit(*SOFTWARE, subject, "unfollowable").err)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no command given"),
        (["-o", "-", "true"], "standard output is the command's"),
        (["-o", "absent/file", "true"], "absent/file: cannot write"),
        (["-F", "0", "true"], "--frequency must be"),
        (["--method=software", "--depth=9999", "true"], "--depth must be"),
        (["--method=timer", "--depth=8", "true"], "--depth is for"),
    ],
)
def test_mistakes_are_explained(arguments, cause):
    assert cause in profkit("record", *arguments, status=1).err
