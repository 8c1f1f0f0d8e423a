"""profkit-cluster, with a real scheduler and worker processes on the loopback interface."""

import collections
import contextlib
import functools
import http.server
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from random_profiles import InstrProgram, SampleProgram, temporal_profile
from raw_profiles import Function, raw_profile
from support import FIXTURES, PROFKIT, ROOT, profkit, run

GUARD = Path(__file__).parent / "loopback_only"
COMMAND = [sys.executable, "-m", "profkit_cluster", "merge", f"--profkit={PROFKIT}"]
DEEP_TREE = ["--group-size=2", "--fan-in=2"]
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
Cluster = collections.namedtuple("Cluster", "address workers")


@pytest.fixture(scope="module", autouse=True)
def environment(tmp_path_factory):
    log = tmp_path_factory.mktemp("addresses") / "log"
    log.touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", f"{GUARD}:{ROOT / 'python'}")
        patch.setenv("ADDRESS_LOG", str(log))
        patch.setenv("no_proxy", "127.0.0.1")
        yield
    assert addresses_in(log) <= {"127.0.0.1"}


def addresses_in(log):
    """On import, urllib3 tries to bind the IPv6 loopback address, and takes the refusal well."""
    return set(log.read_text().splitlines()) - {"::1"}


def wait_for(path):
    deadline = time.monotonic() + 120
    while not (path.exists() and path.read_text().endswith(("}", "\n"))):
        assert time.monotonic() < deadline, f"{path} never appeared"
        time.sleep(0.05)
    return path.read_text()


@contextlib.contextmanager
def background(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def started_cluster(home, n_workers):
    """Its processes run in another directory than the client."""
    with contextlib.ExitStack() as stack:

        def start(role, *flags):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *flags]
            return stack.enter_context(background(*command, cwd=home, stderr=subprocess.DEVNULL))

        start("scheduler", "--port=0", "--scheduler-file=scheduler.json")
        address = json.loads(wait_for(home / "scheduler.json"))["address"]
        flags = [address, "--no-nanny", "--nthreads=1", "--memory-limit=0", f"--local-directory={home}"]
        yield Cluster(address, [start("worker", *flags) for _ in range(n_workers)])


@pytest.fixture(scope="module")
def cluster(environment, tmp_path_factory):
    with started_cluster(tmp_path_factory.mktemp("cluster"), 2) as started:
        yield started


@pytest.fixture
def merge(cluster):
    return functools.partial(run, *COMMAND, f"--scheduler={cluster.address}", *DEEP_TREE)


@pytest.fixture
def server():
    """Serves the test's directory. `faults` says how often a path is still to be cut short."""
    faults = collections.Counter()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, destination):
            faults[self.path] -= 1
            destination.write(source.read(-1 if faults[self.path] < 0 else 3))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=Path.cwd())) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", faults
        httpd.shutdown()


def write_all(texts):
    Path("in").mkdir()
    for i, text in enumerate(texts):
        Path(f"in/{i:02}").write_text(text)


def write_runs(program, seed, n_runs=9):
    made = program(random.Random(seed))
    write_all([made.profile() for _ in range(n_runs)])


def write_script(name, body):
    Path(name).write_text(f"#!/bin/sh\n{body}\n")
    Path(name).chmod(0o755)


def assert_as_one_merge(merge, *arguments, **options):
    """Of the result, the exit status and the messages."""
    one, many = profkit("merge", *arguments, **options), merge(*arguments, **options)
    assert many.stdout == one.stdout
    assert many.err.replace(f"{Path.cwd()}/", "") == one.err
    return many


def test_a_killed_runs_file_counts_once(merge):
    Path("in").mkdir()
    for name, count in ("a", 1), ("app.profkit-1_0", 20), ("app", 300), ("killed.profkit-1_0", 4000):
        Path(f"in/{name}.profraw").write_bytes(raw_profile([Function("f", 1, [count])]))
    assert "\n4321\n" in assert_as_one_merge(merge, "--text", "in").out


@pytest.mark.parametrize(
    ("program", "seed", "flags"),
    [
        (InstrProgram, 1, "--weighted-input=3,in/04 --weighted-input 2,in"),
        (InstrProgram, 5, "-sparse --scale=1/3 --subtract=in/01 --no-function=fn1 --llvm-version 19"),
        (InstrProgram, 9, "--text --renames=renames"),
        (SampleProgram, 1, "--use-md5 --compress-all-sections --prof-sym-list=renames --weighted-input=5,in/02"),
        (SampleProgram, 3, "--text -r renames --scale=0.3 --sample-trim-cold-context --sample-merge-cold-context"),
        (SampleProgram, 4, "--convert-sample-profile-layout=flat --function=fn --gen-partial-profile"),
    ],
)
def test_flags_act_once(merge, program, seed, flags):
    write_runs(program, seed)
    Path("renames").write_text("fn1 moved\nfn2 fn1\nfn3 fn2\n")
    assert assert_as_one_merge(merge, "in", *flags.split()).stdout


def test_symbol_lists_are_cut_for_each_input(merge):
    write_all(["f:1:1\n 1.4096: 1\n"] * 5)
    for i in range(5):
        Path("symbols").write_text(f"a{i}\nb{i}\nc{i}\n")
        profkit("merge", f"in/{i:02}", "--prof-sym-list=symbols", "-o", f"in/{i:02}")
    flags = ["--profile-symbol-list-cutoff=2", "--profile-isfs", "--fs-discriminator-pass=Base"]
    result = assert_as_one_merge(merge, "in", *flags).stdout
    assert b"b4\0" in result and b"c0\0" not in result


def test_workers_correlate(merge):
    Path("main.c").write_text("int main(void) { return 0; }")
    run("clang-22", "-fprofile-generate", "-mllvm", "-profile-correlate=binary", "main.c", "-o", "app")
    for i in range(5):
        run("./app", env={"LLVM_PROFILE_FILE": f"in/{i}"})
    assert "\n5\n" in assert_as_one_merge(merge, "--binary-file=app", "--text", "in").out


def test_releases_mix_as_in_one_merge(merge):
    inputs = [FIXTURES / "instr" / f"clang-{release}" / "fe.profraw" for release in (22, 23, 19, 16, 15, 22)]
    assert "need different versions" in assert_as_one_merge(merge, *inputs).err


@pytest.mark.parametrize(
    ("first", "other"),
    [
        ("f\n7\n1\n1\n", "f\n7\n2\n100\n100\n"),
        ("f:1:1\n 1: 1\n !CFGChecksum: 1\n", "f:100:100\n 1: 100\n !CFGChecksum: 2\n"),
    ],
    ids=["instr", "sample"],
)
def test_the_first_of_conflicting_functions_gets_all_its_counts(merge, first, other):
    write_all([first, first, other, first, other, other, first, first, other, first])
    result = merge("in", "--text", "--loss-report=loss")
    assert result.out == profkit("merge", "in", "--text").out
    assert re.search(r"\b6\n", result.out)
    assert re.search(r"in/0\d: f: ", result.err)
    assert json.loads(Path("loss").read_text())["n_conflicts"]


def test_sampled_traces_are_the_same_on_every_run(merge):
    write_all([temporal_profile(random.Random(seed), 20, 3) for seed in range(9)])
    assert_as_one_merge(merge, "in")
    flag = "--temporal-profile-trace-reservoir-size=5"
    results = [merge("in", "--text", flag).out for _ in range(2)]
    assert results[0] == results[1]
    assert "Num Temporal Profile Traces:\n5\n# Temporal Profile Trace Stream Size:\n27\n" in results[0]


def test_names_stay_names(merge):
    names = ["-o", "3,a", "a b ", "@list", 'it\'s "$x"\\', "two\nlines", "é", os.fsdecode(b"\xff"), "*"]
    for i, name in enumerate(names):
        Path(name).write_text(f"f\n1\n1\n{2**i}\n")
    Path("list").write_bytes(b"\xef\xbb\xbf# runs\r\n\r\n1000, 3,a  \r\n-o")
    Path("joined").write_bytes(b"\xef\xbb\xbf10000,-o\n" * 2)
    result = assert_as_one_merge(merge, "--text", "-f", "list", "-f", "joined", "--", *names)
    assert f"\n{511 + 2000 + 1 + 20000}\n" in result.out


@pytest.mark.parametrize("form", ["in", "file://{}/in/"])
def test_an_earlier_output_is_no_input(merge, form):
    write_runs(InstrProgram, 2, 3)
    expected = profkit("merge", "in").stdout
    Path("in/out").write_bytes(expected)
    Path("in/.profkit-tmp-1").write_bytes(expected)
    merge(form.format(Path.cwd()), "-o", "in/out")
    assert Path("in/out").read_bytes() == expected


@pytest.mark.parametrize(
    ("flags", "status"),
    [("", 1), ("--failure-mode=all --max-loss=60", 0), ("--failure-mode=warn --max-loss=59", 1)],
)
def test_loss_is_judged_over_the_whole_job(merge, flags, status):
    """The first two groups are wholly bad. The last has only foreign files, which are good in themselves."""
    good = "f:1:1\n 1: 1\n"
    write_all(["junk\n", "junk\n", "", "junk\n", good, good, good, good, "f\n1\n1\n1\n", "f\n1\n1\n1\n"])
    Path("out").write_text("old")
    assert_as_one_merge(merge, "in", *flags.split(), "-o", "out", status=status)
    assert (Path("out").read_bytes() == b"old") == bool(status)


@pytest.mark.parametrize(("mode", "status"), [("all", 1), ("warn", 0)])
def test_only_bad_inputs(merge, mode, status):
    write_all(["junk\n"] * 5)
    assert_as_one_merge(merge, "--instr", "in", f"--failure-mode={mode}", status=status)


def test_urls_are_fetched_and_tried_again(merge, server):
    url, faults = server
    write_runs(SampleProgram, 7, 5)
    faults["/in/03"] = 1
    result = merge("--sample", f"{url}/in/", f"--weighted-input=2,{url}/in/01", f"file://{Path.cwd()}/in/")
    assert (result.stdout, result.err) == (profkit("merge", "in", "in", "--weighted-input=2,in/01").stdout, "")
    assert faults["/in/03"] < 0


def test_a_missing_url_is_loss(merge, server):
    url, _ = server
    write_all(["f\n1\n1\n1\n", "junk\n", "f\n1\n1\n300\n"])
    urls = [f"{url}/in/{name}" for name in ("absent", "00", "01", "02")]
    result = merge("--instr", "--text", *urls, "--failure-mode=all", "--loss-report=loss")
    assert result.out == profkit("merge", "--text", "in/00", "in/02").out
    assert [line.split(": ")[1] for line in result.err.splitlines()[:2]] == [urls[0], urls[2]]
    assert json.loads(Path("loss").read_text())["n_left_out"] == 2
    assert "1 of 2 inputs cannot be used" in merge("--instr", urls[0], urls[1], status=1).err


def test_a_broken_connection_is_never_loss(merge, server):
    url, faults = server
    write_all(["f\n1\n1\n1\n", "f\n1\n1\n20\n"])
    faults["/in/01"] = 100
    result = merge("--instr", f"{url}/in/", "--failure-mode=warn", "--retries=0", "-o", "out", status=1)
    assert f"error: {url}/in/01: cannot read" in result.err and not Path("out").exists()


def test_a_damaged_function_fails_only_a_strict_job(merge):
    write_all([""])
    Path("in/00").write_bytes(raw_profile([Function("f", 1, [2**60]), Function("g", 1, [5])]))
    assert "an input is damaged" in merge("in", "-o", "out", status=1).err and not Path("out").exists()
    assert_as_one_merge(merge, "in", "--failure-mode=all", "--text")


def test_a_job_that_adds_to_its_output_keeps_what_others_add_meanwhile(merge):
    write_all(["f\n1\n1\n1\n"])
    Path("total").write_text("f\n1\n1\n300\n")
    Path("other").write_text("f\n1\n1\n20\n")
    write_script("busy", f'cd "{Path.cwd()}" && "{PROFKIT}" "$@" && "{PROFKIT}" merge total other -o total')
    merge("--instr", "total", "in", "--worker-profkit=./busy", "--loss-report=loss", "-o", "total")
    assert profkit("merge", "--text", "total").out.split()[-1] == "321"
    assert json.loads(Path("loss").read_text())["n_inputs"] == 2


def test_a_failed_inner_merge_is_never_loss(merge):
    write_all([":ir\nf\n1\n1\n1\n"] * 2 + ["f\n1\n1\n1\n"] * 4)
    result = merge("in", "--failure-mode=warn", "-o", "out", status=1)
    assert "in/03: it has front-end instrumentation" in result.err
    assert not Path("out").exists()


def test_a_killed_profkit_is_run_again_and_is_never_loss(merge):
    write_runs(InstrProgram, 3, 4)
    write_script("flaky", f'mkdir "{Path.cwd()}/once" 2>/dev/null && kill -KILL $$\nexec "{PROFKIT}" "$@"')
    assert merge("--instr", "in", "--worker-profkit=./flaky").stdout == profkit("merge", "in").stdout
    Path("once").rmdir()
    result = merge("--instr", "in", "--worker-profkit=./flaky", "--retries=0", "--failure-mode=warn", status=1)
    assert "ended by signal 9" in result.err and not result.stdout


def write_holding_script():
    """After the first merge of inputs and the first of sums, it names its worker and waits for it to die."""
    write_script(
        "holding",
        f"""cd "{Path.cwd()}" && "{PROFKIT}" "$@" || exit
case "$*" in *--failure-mode*) level=leaf ;; *) level=inner ;; esac
mkdir $level.once 2>/dev/null || exit 0
echo $PPID >$level
exec tail --pid=$PPID --sleep-interval=0.1 -f /dev/null""",
    )


def test_workers_that_die_in_mid_merge_lose_nothing(tmp_path_factory):
    write_runs(InstrProgram, 4, 24)
    write_holding_script()
    flags = [*DEEP_TREE, "--instr", "--worker-profkit=./holding", "--failure-mode=warn", "--loss-report=loss"]
    with (
        started_cluster(tmp_path_factory.mktemp("doomed"), 3) as doomed,
        background(*COMMAND, f"--scheduler={doomed.address}", *flags, "in", "-o", "out") as client,
    ):
        workers = {worker.pid: worker for worker in doomed.workers}
        for level in ("leaf", "inner"):
            worker = workers.pop(int(wait_for(Path(level))))
            assert client.poll() is None
            worker.kill()
            worker.wait()
        assert client.wait(240) == 0
    assert Path("out").read_bytes() == profkit("merge", "in", "--loss-report=expected").stdout
    assert Path("loss").read_text() == Path("expected").read_text()


def test_an_interrupt_ends_the_local_cluster_and_leaves_nothing():
    write_runs(InstrProgram, 4, 3)
    write_holding_script()
    Path("scratch").mkdir()
    environment = {**os.environ, "TMPDIR": str(Path("scratch").resolve())}
    flags = ["--workers=1", "--worker-profkit=./holding", "in", "-o", "out"]
    command = ["env", "--default-signal=INT", *COMMAND, *flags]
    with background(*command, env=environment, stderr=subprocess.PIPE, start_new_session=True) as client:
        wait_for(Path("leaf"))
        os.killpg(client.pid, signal.SIGINT)
        assert b"Traceback" not in client.communicate(timeout=240)[1]
        assert client.returncode == -signal.SIGINT
    assert not Path("out").exists()
    assert not list(Path("scratch").glob("profkit-*"))


def test_the_installed_command_starts_a_cluster_on_the_loopback_interface():
    shutil.copytree(ROOT / "python", "source", ignore=shutil.ignore_patterns("build", "*.egg-info"))
    env = {"PYTHONPATH": GUARD, "PATH": f"{PROFKIT.parent}:{os.environ['PATH']}", "ADDRESS_LOG": Path("log").resolve()}
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    pip = ["venv/bin/python", "-m", "pip", "--disable-pip-version-check"]
    run(*pip, "install", "--no-index", "--no-build-isolation", "./source", env=env)
    version = run("venv/bin/profkit-cluster", "--version", env=env).out.split()[-1]
    assert version in profkit("--version").out.split()

    write_runs(SampleProgram, 2)
    Path("log").write_text("")
    result = run("venv/bin/profkit-cluster", "merge", "--workers=2", *DEEP_TREE, "in", env=env)
    assert (result.stdout, result.err) == (profkit("merge", "in").stdout, "")
    assert addresses_in(Path("log")) == {"127.0.0.1"}


@pytest.fixture
def package(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python")
    from profkit_cluster import MergeError, flags, job

    return MergeError, flags, job


@pytest.mark.parametrize("form", ["in", "in/profkit-watch-state/", "file://{0}/in/", "{1}/in/"])
def test_a_watchers_state_is_not_passed_over(package, server, form):
    error, flags, job = package
    write_runs(InstrProgram, 2, 1)
    Path("in/00").rename("in/00.proftext")
    profkit("merge", "--watch=in", "--remove-inputs", "-o", "out", "--", "true")
    operand = form.format(Path.cwd(), server[0])
    with pytest.raises(error, match="in/profkit-watch-state/? holds the counts of files"):
        job.Job(flags.parse([f"--profkit={PROFKIT}", "--failure-mode=all", operand, "-o", "out"]))


def test_every_flag_of_merge_has_its_level_or_is_refused(package):
    _, flags, _ = package
    listed = dict(re.findall(r"^ {2,6}(?:-\w, )?--([\w-]+)(=?)", profkit("merge", "--help-hidden").out, re.MULTILINE))
    assert len(listed) > 60
    assert listed.keys() <= flags.FLAGS.keys() | flags.REFUSED.keys() | flags.ALIASES.keys()
    for name, (level, form) in flags.FLAGS.items():
        if level is not flags.Level.JOB:
            assert bool(listed[name]) == (form in (flags.Value.TEXT, flags.Value.FILE)), name


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--normalize", "cannot be used on a cluster"),
        ("--sprase", "did you mean '--sparse'"),
        ("--sparse=maybe", "takes true or false"),
        ("--fan-in=1", "2 or more"),
        ("--max-loss=nan", "from 0 to 100"),
        ("--failure-mode=some", "any|all|warn"),
        ("--weighted-input=0,in", "weight of 1 or more"),
        ("--loss-report=in/00", "a file of its own"),
        ("--profkit=./absent", "cannot run ./absent"),
        ("-o absent/out", "cannot write"),
        ("-r absent", "No such file"),
        ("absent", "No such file"),
        ("-", "cannot read a pipe"),
        ("-o", "needs a value"),
    ],
)
def test_mistakes_are_found_before_any_work(package, words, message):
    error, flags, job = package
    write_all([""])
    with pytest.raises((error, OSError), match=re.escape(message)):
        job.Job(flags.parse([f"--profkit={PROFKIT}", "in", "-o", "out", *words.split()]))
