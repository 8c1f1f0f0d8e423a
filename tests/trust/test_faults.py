"""Each allocation and each call on a file fails in turn. A command then either fails, saying why and leaving all as
it was, or does its whole job."""

import re
from pathlib import Path

import pytest
from support import FIXTURES
from trust.trials import trials

COMMANDS = [
    "merge -j 1 instr/ir.profraw instr/ir.profraw instr/ir.profdata instr/ir.proftext",
    "merge -j 3 runs instr/vtable.profdata --keep-vtable-symbols",
    "merge -j 1 --text instr/vtable.profraw instr/vtable.proftext instr/twomod.profraw instr/cs.profraw",
    "merge -j 1 instr/mcdc.profraw instr/mcdc.profdata instr/mcdc.proftext",
    "merge -j 1 instr/temporalbyte.profraw instr/temporalbyte.proftext",
    "merge -j 1 -f list @flags --function=a --no-function=z -r renames",
    "merge -j 1 instr/vtable.profraw --itanium-remapping-file=rules --new-symbols=new-symbols",
    "merge -j 1 shop.profraw --weighted-input=3,shop.profraw --normalise --scale=0.5 --path-prefix=/a=/b",
    "merge -j 1 --weighted-input=2,instr/ir.profraw --subtract=instr/ir.profdata --renames=renames",
    "merge -j 1 instr/ir.profraw --supplement-instr-with-sample=sample/flat.txt",
    "merge -j 1 runs instr/vtable.profdata --shard=1/2 --loss-report=out/second",
    "merge -j 1 intermediate instr/vtable.profraw",
    "merge -j 1 namesakes namesakes",
    "merge -j 1 repeats",
    "merge -j 1 debug-info.profraw --debug-info=debug-info",
    "merge -j 1 binary.profraw --binary-file=binary",
    "merge -j 1 heap.raw heap.profdata --profiled-binary=heap",
    "merge -j 1 heap.yaml mixed.profdata heap-2.profdata --memprof-version=4",
    "merge -j 1 heap.yaml --memprof-version=2",
    "merge -j 1 sample/flat.txt sample/flat-22.extbinary sample/flat-22.binary sample/gcov-2.afdo",
    "merge -j 2 sample/flat-22-zlib-symbols.extbinary --compress-all-sections --prof-sym-list=sample/symbols.txt",
    "merge -j 1 sample/flat-22-md5.extbinary sample/flat-16.compbinary sample/flat.txt --use-md5",
    "merge -j 1 sample/flat.txt sample/flat-22-split.extbinary --text -r renames --no-function=z",
    "merge -j 1 sample/flat.txt --binary --output-size-limit=290",
    "merge -j 1 sample/flat.txt --gcc --convert-sample-profile-layout=flat",
    "merge -j 1 sample/vtables.txt sample/vtables-22.extbinary --itanium-remapping-file=rules",
    "merge -j 1 sample/context.txt sample/context-13.extbinary sample/context-22.extbinary",
    "merge -j 1 c-probes.afdo --sample-merge-cold-context --sample-trim-cold-context",
    "merge -j 1 c-probes.afdo --convert-sample-profile-layout=nest --text",
    "merge -j 1 c.afdo --weighted-input=3,c.afdo --normalise --scale=0.5 --subtract=c.afdo",
    "show instr/vtable.profraw --all-functions --counts --ic-targets --memop-sizes --show-vtables --topn=3",
    "show instr/ir.profdata --detailed-summary --hot-func-list --binary-ids",
    "show instr/ir.proftext --text --counts --all-functions",
    "show instr/temporalbyte.profraw --temporal-profile-traces --covered",
    "show --debug-info=debug-info --show-format=yaml",
    "show --memory heap.raw --profiled-binary=heap",
    "show --memory mixed.profdata",
    "show sample/flat-22-zlib-symbols.extbinary --show-prof-sym-list --detailed-summary --hot-func-list",
    "show sample/flat-22.extbinary --function=main",
    "show sample/context.txt --json",
    "overlap instr/ir.profraw instr/ir.profdata --function=a",
    "overlap namesakes namesakes",
    "overlap --sample c.afdo sample/flat.txt --similarity-cutoff=1000000",
    "overlap --sample c-probes.afdo sample/context.txt",
    "order -j 1 instr/temporalbyte.proftext",
    "gen --binary=c --perfscript=c.script --show-density",
    "gen --binary=c --perfscript=c.stacks --format=text",
    "gen --binary=c --perfscript=c.addresses",
    "gen --binary=stripped/c --perfdata=c.data --format=gcc",
    "gen --binary=zstd/c --perfdata=c.zstd",
    "gen --binary=c --perfscript=c.script --format=bolt",
    "gen --binary=c --perfscript=c.script --format=order --linker=gold",
    "gen --binary=c-block-map --perfscript=c-block-map.script --format=propeller --symbol-order=out/second",
    "order c.afdo --binary=c",
    "gen --binary=c-split --perfscript=c-split.script",
    "gen --binary=c-probes --perfscript=c-probes.stacks",
    "gen --binary=c-probes --perfscript=c-probes.script --skip-symbolization",
    "gen --binary=c-probes --unsymbolized-profile=c-probes.unsymbolized",
    "top shop.profraw --list=all",
    "top c-probes.afdo --list=all --json",
    "diff instr/ir.profraw instr/vtable.profdata",
    "diff c.afdo sample/flat.txt --json",
    "graph c.afdo --focus=main",
    "graph shop.profraw --format=dot",
    "graph c.afdo --view=order",
    "graph c-probes.afdo --view=contexts",
    "export c-probes.afdo --format=pprof",
    "export c.afdo --format=folded",
    "export shop.profraw --format=csv",
    "report c.afdo --binary=c",
    "report covered.profraw --binary=covered",
    "check instr/ir.profraw --binary=shop --write-renames=out/second",
    "check shop.profraw --binary=shop --json",
    "check c.afdo --binary=c",
    "check c-probes.afdo --binary=c-probes",
    "match shop.profraw --old-binary=shop --binary=edited-shop",
    "match c.afdo --binary=c-probes",
    "annotate covered.profraw --binary=covered",
    "annotate c-probes.afdo --binary=c-probes",
    "annotate c.afdo --binary=c --function=^main$ --blocks",
    "prefetch --from=hints",
    "prefetch hints.afdo",
]
# These print their results.
COVERED = "covered -instr-profile=covered.profraw -j 1"
MCDC = FIXTURES / "coverage" / "clang-23"
COVERAGE = [
    f"cov report {COVERED} -format=missed -exclusion-comments -ignore-filename-regex=^/usr",
    f"cov export {COVERED} -object={MCDC}/subject.o -instr-profile={MCDC}/subject.profdata",
    f"cov export {COVERED} -format=lcov -path-equivalence=/a,/b",
    f"cov export {COVERED} -format=sonar",
    f"cov show {COVERED} -show-expansions -show-branches=count -name-regex=.",
    f"cov show {COVERED} -format=html",
    f"cov tests {COVERED} -format=json",
]
# An input that cannot be read may be left out, but not one that met a lack of memory.
LENIENT = [
    "merge -j 1 --failure-mode=warn instr/ir.profraw instr/ir.profdata instr/ir.proftext heap.yaml mixed.profdata",
    "merge -j 1 --failure-mode=warn heap.raw heap.yaml --profiled-binary=heap",
    "merge -j 1 --failure-mode=warn debug-info.profraw --debug-info=debug-info",
    "merge -j 1 --failure-mode=warn sample/flat.txt sample/flat-22-zlib-symbols.extbinary sample/gcov-1.afdo",
]


def misbehaviour(whole, trial, cause):
    if trial.status == 0:
        if trial.failed_function == "close-written":
            return "an error on closing an output went unnoticed"
        if re.search(r"\.(c|cpp): cannot \w+: Input/output error", trial.messages):
            return None  # counts are shown without their source
        if (trial.files, trial.output_hash) != (whole.files, whole.output_hash):
            return "it succeeded with another result"
        return None if trial.messages == whole.messages else "it succeeded with other messages"
    untouched = {"result": ""} if "replacing" in trial.label else {}
    # Of two outputs, one may be complete.
    if trial.files not in (untouched, {**whole.files, "result": ""}, {"second": whole.files.get("second")}):
        return "it failed, but changed its outputs"
    if "stuttering" in trial.label:
        return "it failed on an interrupted or short transfer"
    return None if trial.status == 1 and cause in trial.messages.lower() else "it failed without naming the cause"


def assert_all_behave(resource, command, cause):
    whole, others = trials(resource, *command.split(), "-o", "out/result")
    assert whole.files["result"]
    assert any(trial.status for trial in others)
    found = [f"{problem}: {trial}" for trial in others if (problem := misbehaviour(whole, trial, cause))]
    assert not found, "\n".join(found[:10])


@pytest.mark.parametrize("command", COMMANDS + LENIENT)
def test_allocations_fail_in_turn(inputs, command):
    assert_all_behave("memory", command, "memory")


def test_a_sum_that_lacked_memory_is_safe_to_add_to(inputs):
    """Both pieces of the second input add to the same inlinees. The later one overwrites the earlier one's memory."""
    calls = "".join(f" {line}: g:1\n  1: 1\n" for line in range(700))
    filler = ("#" * 999 + "\n") * 132
    others = "".join(f"other:1:1\n 1: {2**50}\n 2: {2**50}\n" for _ in range(900))
    Path("first").write_text("f:1:1\n")
    Path("second").write_text(f"f:1:1\n{calls}{filler}{others}f:1:1\n{calls}")
    assert_all_behave("memory", "merge -j 1 first second", "memory")


@pytest.mark.parametrize("command", COMMANDS)
def test_calls_on_files_fail_in_turn(inputs, command):
    assert_all_behave("files", command, "input/output error")


@pytest.mark.parametrize(("resource", "cause"), [("memory", "memory"), ("files", "input/output error")])
@pytest.mark.parametrize("command", COVERAGE)
def test_coverage_reports_with_each_failure_in_turn(inputs, command, resource, cause):
    whole, others = trials(resource, *command.split())
    for trial in (whole, *others):  # the older file that some trials start with is none of their outputs
        trial.files, trial.label = {}, trial.label.replace("replacing, ", "")
    assert any(trial.status for trial in others)
    found = [f"{problem}: {trial}" for trial in others if (problem := misbehaviour(whole, trial, cause))]
    assert not found, "\n".join(found[:10])
