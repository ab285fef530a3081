"""Fills fuzz/corpus with seeds from joinsh's own tests and docs, and writes a dictionary of their SQL words."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORPUS = ROOT / "fuzz" / "corpus"
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def read_texts(*patterns: str) -> Iterator[str]:
    return (path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern)))


def iter_string_literals(*patterns: str) -> Iterator[str]:
    """Yields the string literals of the Rust files that match `patterns`."""
    for text in read_texts(*patterns):
        for literal in re.findall(r'"((?:[^"\\\n]|\\.)+)"', text):
            yield re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), literal)


def iter_golden_records() -> Iterator[str]:
    """Yields each record of the golden scripts, preceded by the records that create its tables."""
    for script in read_texts("tests/golden/**/*.sql"):
        tables: dict[str, str] = {}
        for block in script.split("\n\n"):
            record = re.sub(r"(?m)^#.*\n", "", block).split("\n----")[0]
            words = set(re.findall(r"\w+", record))
            yield "".join(f"{definition}\n\n" for name, definition in tables.items() if name in words) + record
            if created := re.match(r"(?:file|CREATE \w+) (\w+)", record):
                tables[created[1]] = record


def iter_expressions() -> Iterator[str]:
    for text in read_texts("tests/expressions/cases/*.txt"):
        yield from (f"SELECT {case}" for case in re.findall(r"(?m)^(.+) =>", text))
    for text in read_texts("docs/functions.md"):
        yield from (f"SELECT {call}" for call in re.findall(r"`(\w+\([^`]*\))`", text))


def write_seeds(target: str, seeds: Iterable[str]) -> None:
    directory = CORPUS / target
    directory.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (directory / hashlib.sha1(seed.encode()).hexdigest()).write_text(seed)


def main() -> None:
    sql = [*iter_golden_records(), *iter_expressions()]
    write_seeds("sql", sql)
    scripts = iter_string_literals("tests/command_line.rs", "tests/terminal.rs", "tests/why/findings.rs", "tests/session.rs")
    write_seeds("script", [*scripts, *sql[::10]])
    files = [text for text in iter_string_literals("tests/input/*.rs", "src/input/csv/tests.rs") if "\n" in text]
    write_seeds("csv", (chr(index % 128) + text * repeats for index, text in enumerate(files) for repeats in (1, 8)))
    write_seeds("values", iter_string_literals("tests/input/types*.rs"))
    words = {word for text in sql for word in re.findall(r"\b[A-Z]{2,}\b|\b[a-z_]{3,}\(", text)}
    (CORPUS / "sql.dict").write_text("".join(f'" {word} "\n' for word in sorted(words)))


if __name__ == "__main__":
    main()
