"""profkit diff."""

import random

import pytest
from analysis.explaining import NESTED, as_json, column, instr_text, needs_rust, save, train_ledger
from support import profdata, profkit

LISTS = ["hash_changed", "grew", "shrank", "appeared", "vanished"]


@pytest.mark.parametrize("language", ["cpp", pytest.param("rs", marks=needs_rust)])
def test_an_edit_of_a_hot_function_fails_the_gate_and_a_longer_run_does_not(language):
    train_ledger(language, "old.profdata")
    train_ledger(language, "longer.profdata", n_orders=30000)
    train_ledger(language, "edited.profdata", edited=True)
    profkit("diff", "--threshold=5", "old.profdata", "longer.profdata")

    failed = profkit("diff", "--threshold=5", "old.profdata", "edited.profdata", status=2)
    assert "above --threshold=5" in failed.err
    assert "ledger::checksum" in failed.out.split("Changed its hash")[1].splitlines()[2]


def test_each_kind_of_change():
    save("a", instr_text({"up": [10], "down": [40], "same": [20], "edited": (1, [20]), "gone": [10], "idle": [0]}))
    save("b", instr_text({"up": [250], "down": [300], "same": [200], "edited": (2, [200]), "new": [50], "idle": [0]}))
    diff = as_json("diff", "a", "b")
    assert {name: column(diff[name], "function", "change") for name in LISTS} == {
        "hash_changed": {"edited": 0},
        "grew": {"up": 0.15},
        "shrank": {"down": -0.1},
        "appeared": {"new": 0.05},
        "vanished": {"gone": -0.1},
    }
    assert (diff["distance"], diff["old"]["weight"], diff["new"]["weight"]) == (0.4, 100, 1000)
    assert "  +15.00%  10.00%  25.00%          10         250  up\n" in profkit("diff", "a", "b").out

    profkit("diff", "--threshold=40", "--function-threshold=15", "a", "b")
    profkit("diff", "--threshold=39.9", "a", "b", status=2)
    assert "up moved by +15 points" in profkit("diff", "--function-threshold=14.9", "a", "b", status=2).err
    assert as_json("diff", "--threshold=1", "a", "b", status=2) == diff


@pytest.mark.parametrize("seed", range(3))
def test_with_one_counter_each_the_distance_is_what_llvm_finds_not_to_overlap(seed):
    rng = random.Random(seed)
    for name in "ab":
        save(name, instr_text({f"f{i}": [rng.randrange(1, 10**6)] for i in rng.sample(range(600), 500)}))
    overlap = float(profdata("overlap", "a", "b").out.split("Edge profile overlap: ")[1].split("%")[0])
    forward, backward = as_json("diff", "a", "b"), as_json("diff", "b", "a")
    assert 100 * (1 - forward["distance"]) == pytest.approx(overlap, abs=0.001)
    assert backward["distance"] == pytest.approx(forward["distance"])
    assert (forward["n_grew"], forward["n_appeared"]) == (backward["n_shrank"], backward["n_vanished"])


def test_scale_format_and_md5_names_make_no_difference():
    profdata("merge", "--sample", "--use-md5", f"--weighted-input=7,{save('a', NESTED)}", "-o", "b")
    diff = as_json("diff", "--threshold=0", "--function-threshold=0", "a", "b")
    assert not any(diff[name] for name in LISTS)
    save("c", NESTED.replace("lex:450", "lex:900"))
    assert [row["function"] for row in as_json("diff", "c", "b")["shrank"]] == ["lex"]


def test_a_probe_checksum_is_a_hash():
    for name, checksum in ("a", 1), ("b", 2):
        save(name, f"f:10:1\n 1: 10\n !CFGChecksum: {checksum}\ng:30:1\n 1: 30\n !CFGChecksum: 9\n")
    diff = as_json("diff", "a", "b")
    assert (diff["distance"], column(diff["hash_changed"], "function", "new_hash")) == (0.25, {"f": f"0x{2:016x}"})


def test_two_functions_of_one_name_may_trade_places():
    save("a", ":ir\nf\n1\n1\n90\nf\n2\n1\n10\n")
    save("b", ":ir\nf\n1\n1\n10\nf\n2\n1\n90\n")
    assert as_json("diff", "a", "b")["hash_changed"] == []


def test_a_training_run_that_did_nothing_is_as_far_as_can_be():
    save("a", instr_text({"f": [5]}))
    save("b", instr_text({"f": [0]}))
    assert as_json("diff", "--threshold=99", "a", "b", status=2)["distance"] == 1


def test_mistakes():
    save("samples", NESTED)
    save("ir", instr_text({"f": [1]}))
    save("fe", instr_text({"f": [1]}, ":fe"))
    assert "measure different things" in profkit("diff", "samples", "ir", status=1).err
    assert "fe holds front-end instrumentation" in profkit("diff", "fe", "ir", status=1).err
    assert "from 0 to 100" in profkit("diff", "--threshold=-1", "ir", "ir", status=1).err
    assert "takes two profiles" in profkit("diff", "ir", status=1).err
