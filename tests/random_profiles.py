"""Seeded random text profiles. Those of one program share its functions, as the runs of one build do."""

NAMES = [
    *(f"fn{i}" for i in range(12)),
    *("main", "_Z3fooi", "_ZN2ns3barEv", "fn1.llvm.77", "fn2.part.3", "helper", "helper.__uniq.123"),
]
LOCAL_NAMES = ["a.c;helper", "b.cpp;helper", "lib/util.cc;fn20", "main.c:old_style"]


def count(rng):
    return rng.choice([0, 0, 1, rng.randrange(10), rng.randrange(1000), rng.randrange(10 ** rng.randrange(1, 13))])


def some(rng, items, most):
    return rng.sample(items, rng.randint(0, min(most, len(items))))


class InstrProgram:
    def __init__(self, rng, max_count=10**15):
        self.rng = rng
        self.max_count = max_count
        self.header = rng.choice([[], [":ir"], [":ir"], [":ir", ":entry_first"]])
        self.has_values = bool(self.header) and rng.random() < 0.6
        # All functions or none: in a merge, LLVM can give a function the bitmap of the one before it in the text.
        self.has_bitmaps = not self.header and rng.random() < 0.5
        self.has_traces = bool(self.header) and rng.random() < 0.3
        self.names = rng.sample(NAMES + LOCAL_NAMES, rng.randint(1, 20))
        self.shapes = {name: self.shape() for name in self.names}

    def shape(self):
        rng = self.rng
        sites = {kind: rng.randint(1, 3) for kind in sorted(some(rng, [0, 1, 2], 2))} if self.has_values else {}
        bitmap_size = rng.choice([1, 3]) if self.has_bitmaps else 0
        return rng.getrandbits(rng.choice([8, 60])), rng.choice([1, 2, 3, 10, 14]), bitmap_size, sites

    def site(self, kind):
        values = some(self.rng, [self.names, [0, 1, 8, 9, 64, 513], ["_ZTV1A", "_ZTV1B", "_ZTV1C"]][kind], 5)
        return [len(values), *(f"{value}:{min(count(self.rng), self.max_count)}" for value in values)]

    def record(self, name, shape):
        rng = self.rng
        function_hash, n_counters, bitmap_size, sites = shape
        ceiling = rng.choice([0, 5, self.max_count, self.max_count])
        lines = [name, function_hash, n_counters, *(min(count(rng), ceiling) for _ in range(n_counters))]
        if bitmap_size:
            lines += [f"${bitmap_size}", *(hex(rng.getrandbits(8)) for _ in range(bitmap_size))]
        if sites:
            lines.append(len(sites))
        for kind, n_sites in sites.items():
            lines += [kind, n_sites, *(line for _ in range(n_sites) for line in self.site(kind))]
        return lines

    def profile(self, edited=0.0):
        """`edited` is the chance that a function has another hash than in the program's other profiles."""
        rng = self.rng
        names = [name for name in self.names if rng.random() < 0.8] or self.names
        rng.shuffle(names)
        lines = list(self.header)
        if self.has_traces:
            lines += trace_lines([rng.sample(names, rng.randint(1, len(names))) for _ in range(rng.randint(1, 5))])
        for name in names:
            lines += self.record(name, self.shape() if rng.random() < edited else self.shapes[name])
        return "".join(f"{line}\n" for line in lines)


def trace_lines(traces):
    return [":temporal_prof_traces", len(traces), len(traces), *(x for trace in traces for x in (1, ",".join(trace)))]


def temporal_profile(rng, n_functions, n_traces):
    names = [rng.choice(["", "", "", "dir/file.c;"]) + f"f{i}" for i in range(n_functions)]
    traces = []
    for _ in range(n_traces):
        share, jitter = rng.choice([0.1, 0.4, 0.9]), rng.choice([0.01, 0.3, 3])
        called = [i for i in range(n_functions) if rng.random() < share] or [0]
        called.sort(key=lambda i, jitter=jitter: i / n_functions + rng.gauss(0, jitter))
        called += some(rng, called, 2)  # a hand-written trace may repeat a function
        traces.append([names[i] for i in called])
    lines = [":ir", *trace_lines(traces), *(f"{name}\n1\n1\n1" for name in names if rng.random() < 0.98)]
    return "".join(f"{line}\n" for line in lines)


class SampleProgram:
    def __init__(self, rng, plain=False):
        self.rng = rng
        self.has_contexts = not plain and rng.random() < 0.3
        self.has_probes = not plain and rng.random() < 0.3
        self.names = rng.sample([*NAMES, "fn20"], rng.randint(2, 14))
        self.checksums = {name: rng.randint(1, 2**48) for name in self.names}
        self.sites = ["1", "2", "3", "7", "40"] + ([] if self.has_probes else ["2.1", "2.4", "7.2"])
        self.functions = sorted({self.context() for _ in range(20)}) if self.has_contexts else self.names

    def context(self):
        callers = [f"{name}:{self.rng.choice(self.sites[:2])} @ " for name in some(self.rng, self.names[:4], 3)]
        return f"[{''.join(callers)}{self.rng.choice(self.names)}]"

    def body(self, name, depth):
        """The total and the lines."""
        rng = self.rng
        total, lines = 0, []
        for site in some(rng, self.sites, 5):
            samples = count(rng)
            targets = [f" {target}:{count(rng)}" for target in some(rng, self.names, rng.choice([0, 0, 3]))]
            total += samples
            lines.append(f"{site}: {samples}{''.join(targets)}")
        for site in some(rng, self.sites, 0 if self.has_contexts else max(2 - depth, depth == 2)):
            for callee in some(rng, self.names, 2):
                inner_total, inner_lines = self.body(callee, depth + 1)
                total += inner_total
                lines += [f"{site}: {callee}:{inner_total}", *inner_lines]
        if self.has_probes:
            lines.append(f"!CFGChecksum: {self.checksums[name]}")
        return total, [" " + line for line in lines]

    def profile(self):
        lines = []
        for function in self.rng.sample(self.functions, self.rng.randint(1, len(self.functions))):
            total, body = self.body(function.strip("[]").split(" @ ")[-1], 0)
            lines += [f"{function}:{total}:{count(self.rng)}", *body]
        return "".join(f"{line}\n" for line in lines)
