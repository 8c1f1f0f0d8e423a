"""Counts estimated from plain samples, on functions whose control-flow graphs are known."""

import random
import re
from collections import Counter
from pathlib import Path

import pytest
from support import BUILD, profkit, run


class Program:
    """Assembles functions given as {name: {label: instructions}}, each label starting a block."""

    def __init__(self, functions):
        lines = [".globl _start", "_start: hlt"]
        for name, blocks in functions.items():
            lines += [f".type {name}, @function", f"{name}:"]
            lines += [f"{label}: {instructions}" for label, instructions in blocks.items()]
            lines.append(f".size {name}, . - {name}")
        Path("app.s").write_text("\n".join(lines) + "\n")
        run("gcc", "-g", "-nostdlib", "-static", "app.s", "-o", "app")
        self.address = {name: int(value, 16) for value, name in re.findall(r"(\w+) t (\w+)", run("nm", "app").out)}

    def estimate(self, samples):
        """Returns the count of each block, and of the branches to it, by label."""
        Path("samples").write_text("".join(f"{n}\n  {self.address[label]:x}\n" for label, n in samples.items()))
        flags = ["--skip-symbolization", "--use-offset=0", "--format=text"]
        profkit("gen", "--binary=app", "--perfscript=samples", *flags, "-o", "counts")
        text, runs, jumps = Path("counts").read_text(), Counter(), Counter()
        self.branches = [(int(a, 16), int(b, 16), int(n)) for a, b, n in re.findall(r"(\w+)->(\w+):(\d+)", text)]
        ranges = {int(first, 16): int(n) for first, n in re.findall(r"(\w+)-\w+:(\d+)", text)}
        for label, address in self.address.items():
            runs[label] = ranges.get(address, 0)
            jumps[label] = sum(n for _, to, n in self.branches if to == address)
        return runs, jumps


def work(n):
    return "inc %eax; " * n


DIAMOND = {"top": work(3) + "je right", "left": work(7) + "jmp bottom", "right": work(2), "bottom": work(3) + "ret"}


def test_samples_are_spread_over_a_blocks_instructions():
    runs, jumps = Program({"f": DIAMOND}).estimate({"top": 400, "left": 200, "right": 150, "bottom": 400})
    assert (runs["left"] * 3, runs["top"], runs["bottom"]) == (runs["right"], 4 * runs["left"], 4 * runs["left"])
    assert (jumps["f"], jumps["right"], jumps["bottom"]) == (runs["top"], runs["right"], runs["left"])


def test_blocks_without_samples_run_only_if_the_others_need_them():
    runs, _ = Program({"f": DIAMOND}).estimate({"left": 80})
    assert runs["top"] == runs["left"] == runs["bottom"] > 0 and runs["right"] == 0


def test_a_slow_block_is_tempered_by_its_neighbours():
    runs, _ = Program({"f": DIAMOND}).estimate({"top": 400, "left": 400, "right": 2000, "bottom": 400})
    assert runs["left"] + runs["right"] == runs["top"] and runs["right"] < 15 * runs["left"]  # its samples say 20


def test_a_hot_loop_is_entered():
    runs, _ = Program({"f": {"before": work(2), "loop": work(2) + "jne loop", "after": "ret"}}).estimate({"loop": 900})
    assert runs["loop"] / 100 > runs["before"] == runs["after"] > 0


def test_the_cases_of_a_switch():
    cases = {"pick": work(1) + "jmp *%rax; nop; nop", "a": work(1) + "ret", "b": work(1) + "ret", "c": work(1) + "ret"}
    runs, _ = Program({"f": cases}).estimate({"pick": 400, "a": 100, "b": 300})
    assert (runs["b"], runs["c"], runs["pick"]) == (3 * runs["a"], 0, 4 * runs["a"])


def test_calls_add_up_to_the_callees_entries():
    caller = {"calls": "call g; call unseen; " + work(1) + "jmp g"}
    program = Program({"f": caller, "g": {"body": work(1) + "ret"}, "unseen": {"nothing": "ret"}})
    for n_samples in [100, 1000]:
        runs, jumps = program.estimate({"calls": 400, "body": n_samples})
        assert jumps["g"] == runs["body"] > 0 and jumps["unseen"] == 0


@pytest.mark.parametrize("seed", range(8))
def test_flow_is_conserved_in_any_graph(seed):
    generator = random.Random(seed)
    labels = [f"b{i}" for i in range(generator.randint(3, 300))]
    blocks = {label: work(generator.randint(1, 9)) + f"jne {generator.choice(labels[1:])}" for label in labels}
    program = Program({"f": {**blocks, "end": "ret"}})
    samples = {label: generator.choice([1, 3, 50, 9000]) for label in generator.sample(labels, len(labels) // 3)}
    runs, jumps = program.estimate(samples)

    assert all(runs[label] for label in samples) and runs["b0"] == runs["end"] == jumps["f"] > 0
    for label, following in zip(labels, [*labels[1:], "end"], strict=True):
        taken = sum(
            n for source, _, n in program.branches if program.address[label] <= source < program.address[following]
        )
        assert runs[following] == runs[label] - taken + jumps[following] and taken <= runs[label]


def test_plain_samples_do_not_mix_with_branch_stacks():
    address = Program({"f": {"loop": "jne loop", "after": "ret"}}).address["loop"]
    Path("plain").write_text(f"  {address:x}\n")
    Path("branches").write_text(f"  {address:x}" + f" {address:#x}/{address:#x}/P/-/-/0" * 2)
    result = profkit("gen", "--binary=app", "--perfscript=plain", "--perfscript=branches", "-o", "out", status=1)
    assert "no common scale" in result.err


def test_a_function_too_tangled_to_balance_keeps_its_first_guesses():
    generator = random.Random(1)
    ends = ["jmp *%rax", *(f"jne b{generator.randrange(12000)}" for _ in range(12000))]
    blocks = {f"b{i}": work(1 + i % 7) + ends[i if i % 8 else 0] for i in range(12000)}
    program = Program({"f": {**blocks, "end": "ret"}})
    lines = [f"{generator.choice([1, 5, 40, 900])}\n  {program.address[label]:x}\n" for label in blocks]
    Path("samples").write_text("".join(lines))
    result = run(BUILD / "profkit", "gen", "--binary=app", "--perfscript=samples", "--format=text", "-o", "counts")
    assert "f: its 12,001 blocks are too tangled" in result.err and re.match(
        r"f:[1-9]\d*:[1-9]", Path("counts").read_text()
    )
