"""Seeded recordings without running anything: a random walk over a binary's disassembly, printed as `perf script`
prints samples with branch stacks. It reaches code that no input would, works for any processor, and can add the
faults of real hardware: lost branches, interrupts and broken call stacks."""

import random
import re
from collections import deque
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from support import run

LIBRARY = 0x7F0000001000
INTERRUPT_HANDLER = 0xFFFFFFFFC0000000
STACK_DEPTH = 16
KINDS = {
    "call": r"callq?|blr?",
    "jump": r"jmpq?|br?",
    "return": r"retq?",
    "branch": r"j\w+|b\.\w+|[ct]bn?z",
    "trap": r"ud[12]\w?|int3|hlt|brk|udf",
}


@dataclass
class Instruction:
    kind: str | None
    target: int | None
    function: int
    following: int | None = None


@cache
def disassemble(binary):
    """The instructions by address, and the functions' addresses by name."""
    instructions, functions, previous = {}, {}, None
    listing = run("llvm-objdump-22", "-d", "--no-show-raw-insn", binary).out
    for line in listing[listing.index("Disassembly") :].splitlines():
        if header := re.fullmatch(r"([0-9a-f]+) <(.*)>:", line):
            function = functions[header[2]] = int(header[1], 16)
            previous = None
        elif fields := re.match(r" *([0-9a-f]+):\s+(?:(?:rep|notrack|bnd|addr32)\s+)?(\S+)\s*([^#]*)", line):
            kind = next((kind for kind, pattern in KINDS.items() if re.fullmatch(pattern, fields[2])), None)
            target = re.search(r"0x([0-9a-f]+) <", line.split("  # ")[0]) if kind else None
            if previous:
                previous.following = int(fields[1], 16)
            previous = Instruction(kind, target and int(target[1], 16), function)
            instructions[int(fields[1], 16)] = previous
    return instructions, functions


def code_segment(binary):
    """Its page's offset in the file, its page's address, and its size."""
    headers = run("llvm-readelf-22", "-lW", binary).out
    offset, address, size = (int(x, 16) for x in re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", headers).groups())
    return offset & ~0xFFF, address & ~0xFFF, size + 0x1000


class Walk:
    def __init__(self, binary, seed, roots, faults):
        self.instructions, functions = disassemble(binary)
        self.random = random.Random(seed)
        self.roots = [address for name, address in functions.items() if re.search(roots, name)]
        assert self.roots
        self.plt = {address for name, address in functions.items() if "plt" in name}
        self.faults = faults
        self.choices = {}
        self.restart()

    def restart(self):
        self.branches = deque(maxlen=STACK_DEPTH)
        self.returns = [LIBRARY]
        self.ip = LIBRARY + 8
        self.go(self.random.choice(self.roots))

    def happens(self, chance):
        return self.random.random() < chance

    def go(self, target):
        if not (self.faults and self.happens(0.002)):
            self.branches.appendleft((self.ip, target))
        self.ip = target

    def choose(self, candidates):
        """A place keeps to the candidates that it had first."""
        if self.ip not in self.choices:
            self.choices[self.ip] = candidates()
        return self.random.choice(self.choices[self.ip])

    def landing_places(self, function):
        after_jumps = [
            instruction.following
            for instruction in self.instructions.values()
            if instruction.function == function and instruction.kind in ("jump", "return") and instruction.following
        ]
        return after_jumps or self.roots

    def step_in_library(self):
        if self.happens(0.3):
            self.go(LIBRARY + self.random.randrange(64))
        elif self.happens(0.2):
            self.returns.append(LIBRARY + 100)
            self.go(self.random.choice(self.roots))
        else:
            self.go_back()

    def go_back(self):
        if self.returns and self.returns[-1]:
            self.go(self.returns.pop())
        else:
            self.restart()

    def step(self):
        instruction = self.instructions.get(self.ip)
        if len(self.returns) > 24 or self.happens(0.0005):
            self.restart()
        elif not instruction:
            self.step_in_library()
        elif instruction.function in self.plt:
            self.go(LIBRARY)
        elif instruction.kind == "return":
            self.go_back()
        elif instruction.kind == "call":
            self.returns.append(instruction.following)
            self.go(instruction.target or self.choose(lambda: self.random.choices([*self.roots, LIBRARY], k=3)))
        elif instruction.kind == "jump":
            self.go(instruction.target or self.choose(lambda: self.landing_places(instruction.function)))
        elif instruction.kind == "branch" and self.happens(
            self.choose(lambda: self.random.choices([0.1, 0.4, 0.7], k=2))
        ):
            self.go(instruction.target)
        elif instruction.kind == "trap" or not instruction.following:
            self.restart()
        else:
            self.ip = instruction.following
            if self.faults and self.happens(0.001):
                self.branches.extendleft([(self.ip, INTERRUPT_HANDLER), (INTERRUPT_HANDLER + 32, self.ip)])

    def call_stack(self):
        frames = [self.ip, *(address for address in reversed(self.returns) if address)]
        if self.faults and self.happens(0.05):
            frames[self.random.randrange(len(frames))] = self.random.choice(self.roots) + 4
        return frames


def recording(binary, *, seed=1, n_samples=1500, call_stacks=False, roots=r"^main$", faults=True, bias=0, name=None):
    """The text of a recording. `roots` matches the functions at which walks start, and that indirect calls reach.
    `bias` is how far from its own addresses the binary is loaded."""
    walk = Walk(binary, seed, roots, faults)
    offset, address, size = code_segment(binary)
    lines = [
        f"PERF_RECORD_MMAP2 77/77: [{address + bias:#x}({size:#x}) @ {offset:#x} 08:01 1234 0]: r-xp "
        f"/bin/{name or Path(binary).name}"
    ]

    def loaded(place):
        return place + bias if address <= place < address + size else place

    for _ in range(n_samples):
        for _ in range(walk.random.randrange(20, 80)):
            walk.step()
        branches = "".join(f" {loaded(a):#x}/{loaded(b):#x}/P/-/-/0 " for a, b in walk.branches)
        if not branches:
            continue
        if call_stacks:
            lines += ["", *(f"\t{loaded(frame):16x}" for frame in walk.call_stack()), branches]
        else:
            lines.append(f" {loaded(walk.ip):16x}{branches}")
    return "\n".join(lines) + "\n"
