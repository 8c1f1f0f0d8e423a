"""Documents for the parsers of pgo_programs.py. Each seed gives another mix of numbers, text and nesting."""

import json
import random
from typing import Any
from xml.sax.saxutils import escape, quoteattr

N_RECORDS = 500
MAX_DEPTH = 3


class Author:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.weights = [self.random.uniform(1, 3) for _ in range(6)]
        self.words = [self.word() for _ in range(300)]

    def word(self) -> str:
        return "".join(self.random.choices("eeetaaoinshrdlucmfwyp", k=self.random.randint(2, 11)))

    def text(self) -> str:
        words = self.random.choices(self.words, k=self.random.choice([1, 1, 2, 3, 12]))
        if self.random.random() < 0.1:
            words.append(self.random.choice(['"quoted"', "a & b", "caf\u00e9", "two\nlines", "x < y"]))
        return " ".join(words)

    def value(self, depth: int) -> Any:
        n_kinds = 6 if depth < MAX_DEPTH else 5
        kind = self.random.choices(range(n_kinds), self.weights[:n_kinds])[0]
        if kind == 0:
            return self.random.randrange(-9, 10 ** self.random.randint(1, 9))
        if kind == 1:
            return self.random.choice([True, False, round(self.random.uniform(-90, 90), 3)])
        if kind == 2:
            return [self.random.randrange(1000) for _ in range(self.random.randrange(6))]
        return self.record(depth + 1) if kind == 5 else self.text()

    def record(self, depth: int = 1) -> dict[str, Any]:
        return {name: self.value(depth) for name in self.random.sample(self.words, self.random.randint(2, 8))}

    def document(self) -> dict[str, Any]:
        return {f"{self.word()}{number}": self.record() for number in range(N_RECORDS)}


def as_toml(record: dict[str, Any], prefix: str = "") -> str:
    values = [f"{name} = {json.dumps(value)}\n" for name, value in record.items() if not isinstance(value, dict)]
    tables = {prefix + name: value for name, value in record.items() if isinstance(value, dict)}
    return "".join([*values, *(f"\n[{name}]\n{as_toml(table, name + '.')}" for name, table in tables.items())])


def as_xml(name: str, value: Any, indent: str = "") -> str:
    if not isinstance(value, dict):
        return f"{indent}<{name}>{escape(str(value))}</{name}>\n"
    numbers = {key: item for key, item in value.items() if isinstance(item, int | float)}
    attributes = "".join(f" {key}={quoteattr(str(item))}" for key, item in numbers.items())
    children = "".join(as_xml(key, item, indent + "  ") for key, item in value.items() if key not in numbers)
    return f"{indent}<{name}{attributes}>\n{children}{indent}</{name}>\n"


def documents(seed: int) -> dict[str, str]:
    """By file name."""
    document = Author(seed).document()
    return {
        f"{seed}.json": json.dumps(document, indent=seed, ensure_ascii=False),
        f"{seed}.toml": as_toml(document),
        f"{seed}.xml": as_xml("document", document),
    }
