"""Progress and colour on a pseudo-terminal, and how signals and closed pipes end the program.

Work is made long by a named pipe that the test fills only when it has seen what it waits for.
"""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
from support import BUILD, PROFKIT, profdata, profkit, run

PROFILES = {"instr": ":ir\n:temporal_prof_traces\n1\n1\n1\nmain\nmain\n1\n1\n1\n", "sample": "main:1:1\n 1: 1 f:1\n"}
LONGER_THAN_THE_DELAY = 1.5


class Session:
    def __init__(self, process, reader):
        self.process, self.reader, self.received = process, reader, ""

    def receive(self):
        assert select.select([self.reader], [], [], 120)[0], self.received
        with contextlib.suppress(OSError):  # EIO, once the other side is closed
            chunk = os.read(self.reader, 4096)
            self.received += chunk.decode()
            return bool(chunk)
        return False

    def expect(self, pattern):
        deadline = time.monotonic() + 120
        while not re.search(pattern, self.received):
            assert self.receive() and time.monotonic() < deadline, self.received

    def finish(self, status=0):
        """The lines that are left on the screen."""
        while self.receive():
            pass
        assert self.process.wait(120) == status, self.received
        lines = []
        for written in re.sub(r"\033\[[\d;]*m", "", self.received).split("\r\n"):
            line = ""
            for stroke in written.split("\r"):
                text, erases_the_rest, more = stroke.partition("\033[K")
                line = text + more if erases_the_rest else text + line[len(text) :]
            lines.append(line)
        return lines[:-1] if lines[-1] == "" else lines


@contextlib.contextmanager
def on_terminal(*command, columns=200, **env):
    """The command leads a session, of which this is the controlling terminal."""
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    with subprocess.Popen(
        ["env", "--default-signal", "setsid", "--ctty", *command],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env={**inherited, "TERM": "xterm", **env},
    ) as process:
        os.close(terminal)
        try:
            yield Session(process, reader)
        finally:
            process.kill()
            os.close(reader)


@pytest.fixture(autouse=True)
def files(in_empty_directory):
    for kind, text in PROFILES.items():
        Path(kind).write_text(text)
    os.mkfifo("slow")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """A binary, and a line of `perf script` that has a sample of it."""
    directory = tmp_path_factory.mktemp("program")
    (directory / "main.c").write_text("int main(void) {\n    return 0;\n}\n")
    run("gcc", "-g", "-no-pie", "main.c", "-o", "app", cwd=directory)
    address = re.search(r"0*(\w+) T main", run("nm", directory / "app").out)[1]
    return directory / "app", f"  {address}\n"


@pytest.mark.parametrize("kind", PROFILES)
def test_a_merge_shows_progress_around_its_warnings(kind):
    os.mkfifo("out")
    flags = [f"--{kind}", "--failure-mode=all", "-j=1"]
    with on_terminal(PROFKIT, "merge", *flags, kind, "slow", kind, "-o", "out") as session:
        session.expect(r"merging: 1 of 3 inputs \(33%\), \d+ s")
        Path("slow").write_text("junk\n")
        session.expect(r"writing, \d+ s")
        assert Path("out").read_bytes() == profkit("merge", kind, kind).stdout
        bad_input, summary = session.finish()
    assert bad_input.startswith("warning: slow: ")
    assert re.fullmatch(r"warning: left out 1 of 3 inputs .* bytes", summary)


def test_gen_shows_progress(program):
    binary, sample = program
    with on_terminal(PROFKIT, "gen", f"--binary={binary}", "--perfscript=slow", "-o", "out") as session:
        with open("slow", "w") as recording:
            recording.write(sample * (2_500_000 // len(sample)))
            recording.flush()
            session.expect(r"reading samples: 2 MB, \d+ s")
        screen = session.finish()
    assert all(re.match(r"warning: |The profile is for |[\d,]+ samples: ", line) for line in screen) and screen


def test_output_to_the_terminal_gets_a_clean_line_however_narrow():
    with on_terminal(
        PROFKIT, "merge", "--sample", "--text", "sample", "slow", "--function=main", columns=12
    ) as session:
        session.expect("\rmerging: 1 \033")
        Path("slow").write_text("")
        screen = session.finish()
    assert screen == ["0 of 1 functions in the original profile are filtered.", *PROFILES["sample"].splitlines()]


@pytest.mark.parametrize(
    ("script", "env"),
    [("$M 2>log; cat log", {}), ("$M", {"TERM": "dumb"}), ("set -m; $M & set +m; wait", {})],
    ids=["file", "dumb", "background"],
)
def test_there_is_no_progress_where_it_would_disturb(script, env):
    with on_terminal("sh", "-c", script, M=f"{PROFKIT} merge --instr instr slow -o out", **env) as session:
        with open("slow", "w"):
            time.sleep(LONGER_THAN_THE_DELAY)
        session.finish()
    assert "merging" not in session.received and "\033" not in session.received
    assert Path("out").exists()


@pytest.mark.parametrize("command", ["merge", "gen", "top"])
@pytest.mark.parametrize(
    ("flags", "env", "is_coloured"),
    [
        ([], {}, True),
        ([], {"NO_COLOR": ""}, True),
        ([], {"NO_COLOR": "0"}, False),
        ([], {"TERM": "dumb"}, False),
        (["--color=false"], {}, False),
        (["--color"], {"NO_COLOR": "1"}, True),
    ],
)
def test_colour(command, flags, env, is_coloured):
    with on_terminal(PROFKIT, command, *flags, "absent", **env) as session:
        assert session.finish(status=1)[0].startswith("error: ")
    assert ("\033[1;31m" in session.received) == is_coloured


HOSTILE_NAMES = [b"escape\033]0;title\007", b"c1\xc2\x9b31m", b"invalid\x9b31m", b"return\rover"]
NAMING = [
    "show --all-functions instr",
    "show --sample sample",
    "show --sample --json sample",
    "overlap --function=invalid instr instr",
    "top sample",
    "diff sample other",
    "graph sample",
    "export --format=csv sample",
    "export --format=folded sample",
]


@pytest.fixture
def hostile_names():
    names = [*HOSTILE_NAMES[:3], "grüße".encode()]
    Path("instr").write_bytes(b":ir\n" + b"".join(b"%s\n1\n1\n9\n" % name for name in [b"f" * 70, *names]))
    Path("other").write_bytes(b"f" * 70 + b":9:1\n 1: 9\n")
    Path("sample").write_bytes(Path("other").read_bytes() + b"".join(b"%s:9:1\n 1: 9 f:9\n" % name for name in names))


def assert_harmless(text):
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text.replace("\r\n", "\n").replace("\r\n", "\n"))


@pytest.mark.parametrize("command", NAMING)
def test_names_never_reach_the_terminals_controls(hostile_names, command):
    with on_terminal(PROFKIT, *command.split(), TERM="dumb") as session:
        session.finish()
    assert_harmless(session.received)
    assert "\\x9b31m" in session.received
    assert "grüße" in session.received or command.startswith("overlap")


@pytest.mark.parametrize("command", ["top", "export --format=csv", "export --format=folded", "show"])
def test_our_own_reports_escape_names_in_a_pipe_too(hostile_names, command):
    assert_harmless(profkit(*command.split(), "sample").stdout.decode())


@pytest.mark.parametrize("command", ["show --all-functions instr", "show --sample sample"])
def test_a_pipe_gets_the_bytes_that_llvm_writes(hostile_names, command):
    for tool in [profkit, profdata]:
        output = tool(*command.split()).stdout
        assert all(name in output for name in HOSTILE_NAMES[:3])


@pytest.mark.parametrize("name", HOSTILE_NAMES)
def test_messages_escape_paths(name):
    message = profkit("show", os.fsdecode(name), status=1).stderr.decode()
    assert_harmless(message)
    assert "\\x" in message


def test_ctrl_c_erases_the_line_and_keeps_the_old_output():
    Path("out").write_text("old")
    before = sorted(os.listdir())
    with on_terminal(PROFKIT, "merge", "--instr", "instr", "slow", "-o", "out") as session:
        session.expect("merging")
        os.write(session.reader, b"\003")
        assert not any("inputs" in line for line in session.finish(status=-signal.SIGINT))
    assert (sorted(os.listdir()), Path("out").read_text()) == (before, "old")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_removes_a_temporary_file(number):
    """strace makes the file system seem to lack O_TMPFILE. It ends as its child does."""
    Path("reports").mkdir()
    lacking = ["strace", "-o", "/dev/null", "-P", "reports/.", "-e", "inject=openat:error=EOPNOTSUPP"]
    with on_terminal(*lacking, BUILD / "profkit", "top", "slow", "-o", "reports/out") as session, open("slow", "w"):
        (temporary,) = os.listdir("reports")
        os.kill(int(re.fullmatch(r"\.profkit-tmp-(\d+)-0", temporary)[1]), number)
        session.finish(status=-number)
    assert os.listdir("reports") == []


def test_a_signal_waits_while_the_output_is_put_in_place():
    """strace sends it when the finished file gets its temporary name."""
    Path("reports").mkdir()
    Path("reports/out").write_text("old")
    signalling = ["strace", "-o", "/dev/null", "-e", "inject=linkat:signal=TERM:when=2"]
    run(*signalling, BUILD / "profkit", "merge", "instr", "-o", "reports/out", status=-signal.SIGTERM)
    assert os.listdir("reports") == ["out"]
    assert Path("reports/out").read_bytes() == profkit("merge", "instr").stdout


def test_an_ignored_signal_stays_ignored():
    with on_terminal("env", "--ignore-signal=HUP", PROFKIT, "merge", "--instr", "slow", "-o", "out") as session:
        with open("slow", "w") as pipe:
            session.process.send_signal(signal.SIGHUP)
            pipe.write(PROFILES["instr"])
        session.finish()
    assert Path("out").read_bytes() == profkit("merge", "instr").stdout


PRINTING = [
    "--help",
    "help merge",
    "merge instr",
    "merge --text sample",
    "merge --dump-input-file-list instr",
    "show instr",
    "show sample",
    "overlap instr instr",
    "order instr",
    "pgo --help",
    "flags",
    "record --help",
    "gen --binary=APP --show-disassembly-only",
    "top instr",
    "diff sample sample",
    "graph sample",
    "export --format=csv instr",
    "report instr -o -",
    "check --binary=APP sample",
    "match --help",
    "annotate --binary=APP sample",
    "prefetch --help",
    "cov --help",
]


@pytest.mark.parametrize("disposition", ["--default-signal=PIPE", "--ignore-signal=PIPE"])
@pytest.mark.parametrize("command", PRINTING)
def test_a_closed_pipe_ends_quietly(program, command, disposition):
    words = command.replace("APP", str(program[0])).split()
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        result = subprocess.run(
            ["env", disposition, PROFKIT, *words], stdout=closed, stderr=subprocess.PIPE, timeout=120, check=False
        )
    assert result.returncode == -signal.SIGPIPE, result.stderr
    assert not re.search(rb"error|pipe", result.stderr)


def test_that_list_has_every_command():
    listed = re.findall(r"^  (\w+)  ", profkit("--help").out, re.MULTILINE)
    assert set(listed) == {command.split()[0] for command in PRINTING} - {"--help"}


@pytest.mark.parametrize("command", ["record -q --method=software -o data", "merge --watch=runs -o out"])
def test_a_command_inherits_an_ignored_closed_pipe(command):
    Path("runs").mkdir()
    words = [BUILD / "profkit", *command.split(), "--", "sh", "-c", "kill -PIPE $$; echo survived"]
    assert run("env", "--ignore-signal=PIPE", *words, status=None).out == "survived\n"
