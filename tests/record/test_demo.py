"""The demonstration's three commands run, and clang acts on the profile."""

from support import ROOT, profkit, run

DEMO = ROOT / "examples" / "demo"


def test_clang_inlines_the_indirect_calls_that_were_recorded():
    compile_query = ["clang-22", "-O2", "-g", DEMO / "query.c", "-o", "app"]
    run(*compile_query)
    profkit("record", "-o", "app.data", "--", "./app", "1", "20000")
    profkit("gen", "--binary=app", "--perfdata=app.data", "-o", "app.afdo")
    remarks = run(*compile_query, "-fprofile-sample-use=app.afdo", "-Rpass=inline").err
    assert "'is_less' inlined into" in remarks
