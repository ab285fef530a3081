"""Times what the SQL suites do not: startup, CSV dialects, other formats, join diagnosis, the terminal, and spilling.

Each time is the median of several runs. joinsh is timed as a whole process, and its peers inside this one.
"""

import argparse
import contextlib
import itertools
import math
import os
import pty
import re
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
from sql_suite import (
    BENCH_HOME,
    SCRIPT_DIRECTORY,
    generate_table,
    measure_peak_mib,
    measure_process,
    read_sections,
)

ROWS = """SELECT i AS id, hash(i) % 100000 AS k, ((hash(i + 1) % 900000) / 100)::DECIMAL(9, 2) AS amount,
    DATE '2020-01-01' + (hash(i + 2) % 2000)::INT AS day, ['red', 'green', 'blue'][1 + i % 3] AS colour,
    'item ' || md5(i::VARCHAR)[:14] AS label FROM range(2000000) t(i)"""
SUMMARY = "SELECT sum(id) AS a, sum(k) AS b, sum(amount) AS c, max(day) AS d, max(colour) AS e, max(label) AS f FROM t"
JOIN = """CREATE OR REPLACE TABLE ans AS SELECT p.payment_id, p.amount, u.country, u.joined
    FROM payments p JOIN users u ON p.{key} = u.{key};
"""
H2O = SCRIPT_DIRECTORY / "suites" / "h2o.sql"
MEMORY_LIMIT = "256MiB"
SPILLING_QUERIES = {
    "sort": "FROM x ORDER BY id5, v1",
    "aggregate": "SELECT id6, count(*), sum(v1), max(id5) FROM x GROUP BY id6",
    "DISTINCT": "SELECT DISTINCT * FROM x",
    "window": "SELECT *, sum(v1) OVER (PARTITION BY id2 ORDER BY id3) FROM x",
    "median": "SELECT id1, median(v1), count(DISTINCT id6) FROM x GROUP BY id1",
    ".load": ".load {x} t\nFROM t",
    "one key": "SELECT x.id6, b.id6 FROM x LEFT JOIN big b ON x.id3 // 2 = b.id3 * 0",
    ".why": "SELECT count(*) FROM x JOIN big b ON x.id6 = b.id6;\n.why",
}


class Terminal:
    """joinsh on a pseudo-terminal."""

    def __init__(self, command: list[str]) -> None:
        self.master, slave = pty.openpty()
        env = {**os.environ, "TERM": "xterm", "JOINSH_HISTORY": os.devnull}
        start = time.perf_counter()
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=env)
        os.close(slave)
        self.wait_for(b"joinsh>")
        self.startup_seconds = time.perf_counter() - start

    def wait_for(self, expected: bytes) -> None:
        received = b""
        while expected not in received:
            received += os.read(self.master, 1 << 16)

    def time_key(self, text: str, key: str, expected: str) -> float:
        """Types `text`, and returns the time from sending `key` until `expected` appears."""
        os.write(self.master, text.encode())
        while select.select([self.master], [], [], 0.1)[0]:
            os.read(self.master, 1 << 16)
        start = time.perf_counter()
        os.write(self.master, key.encode())
        self.wait_for(expected.encode())
        return time.perf_counter() - start

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)


class Bench:
    def __init__(self, args: argparse.Namespace, directory: Path) -> None:
        self.args, self.directory, self.db = args, directory, duckdb.connect()
        self.db.execute(f"SET enable_progress_bar = false; CREATE TABLE source AS {ROWS}")

    def time_median(self, operation: Callable[[], object], runs: int = 0) -> float:
        os.sync()  # otherwise the generated files are flushed during the measurement

        def time_once() -> float:
            start = time.perf_counter()
            operation()
            return time.perf_counter() - start

        return statistics.median(time_once() for _ in range(runs or self.args.runs))

    def run_joinsh(self, *arguments: str) -> str:
        command = [self.args.joinsh, *arguments]
        return subprocess.run(command, check=True, text=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE).stderr

    def save_file(self, name: str, options: str = "", rows: str = "FROM source") -> Path:
        self.db.execute(f"COPY ({rows}) TO '{self.directory / name}' {options}")
        return self.directory / name

    def generate_shapes_tables(self, *names: str) -> list[str]:
        return [generate_table(SCRIPT_DIRECTORY / "suites" / "shapes.sql", name, self.args) for name in names]

    def time_startup(self) -> None:
        sql = "SELECT R.hoge, S.fuga FROM R INNER JOIN S ON R.id = S.hoge_id"
        seconds = self.time_median(partial(self.run_joinsh, "-c", sql), 41)
        print(f"R and S: {seconds * 1000:.1f} ms, {measure_peak_mib(self.args.joinsh, {}, sql, 10)} MiB")

    def time_dialects(self) -> None:
        replace_spaces = "SELECT * REPLACE (replace(label, ' ', {}) AS label) FROM source".format
        late_decimal = "SELECT * REPLACE (CASE WHEN id = 1999999 THEN '0.5' ELSE k::VARCHAR END AS k) FROM source"
        files = {
            "clean": self.save_file("clean.csv"),
            "quoted": self.save_file("quoted.csv", "(FORCE_QUOTE *)"),
            "CRLF": self.save_file("crlf.csv", r"(NEW_LINE '\r\n')"),
            "semicolons": self.save_file("semicolons.csv", "(DELIMITER ';')"),
            "not ASCII": self.save_file("accents.csv", rows=replace_spaces("'é日'")),
            "line ends in quotes": self.save_file("lines.csv", rows=replace_spaces("chr(10)")),
            "a late decimal": self.save_file("late.csv", rows=late_decimal),
        }
        seconds_per_byte = {
            name: self.time_median(partial(self.run_joinsh, f"t={path}", "-c", SUMMARY)) / path.stat().st_size
            for name, path in files.items()
        }
        for name, seconds in seconds_per_byte.items():
            print(f"{name}: {seconds * 1e9:.2f} ns a byte, {seconds / seconds_per_byte['clean']:.2f} times clean")

    def compare_with_peers(self, name: str, arguments: list[str], sql: str, polars: Callable[[], object]) -> None:
        joinsh_seconds = self.time_median(partial(self.run_joinsh, *arguments))
        peers = {
            "duckdb": self.time_median(lambda: self.db.execute(sql).fetchall()),
            "polars": self.time_median(polars),
        }
        peer_times = "  ".join(f"{peer} {seconds:.3f}" for peer, seconds in peers.items())
        print(
            f"{name:12} {peer_times}  joinsh {joinsh_seconds:.3f}  speedup {min(peers.values()) / joinsh_seconds:.2f}x",
            flush=True,
        )

    def time_formats(self) -> None:
        csv = partial(pl.scan_csv, try_parse_dates=True)
        readers: dict[str, Callable[[Path], pl.LazyFrame]] = {
            "csv": csv,
            "csv.gz": csv,
            "csv.zst": csv,
            "parquet": pl.scan_parquet,
            "jsonl": pl.scan_ndjson,
            "json": lambda path: pl.read_json(path).lazy(),
        }
        writers: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
            "csv": pl.LazyFrame.sink_csv,
            "csv.gz": partial(pl.LazyFrame.sink_csv, compression="gzip"),
            "csv.zst": partial(pl.LazyFrame.sink_csv, compression="zstd"),
            "parquet": pl.LazyFrame.sink_parquet,
            "jsonl": pl.LazyFrame.sink_ndjson,
            "json": lambda rows, path: rows.collect().write_json(path),
        }
        source = self.save_file("source.csv")
        for extension, reader in readers.items():
            options = "(ARRAY)" if extension == "json" else ""
            path, output_path = self.save_file(f"in.{extension}", options), self.directory / f"out.{extension}"

            def read(reader: Callable[[Path], pl.LazyFrame] = reader, path: Path = path) -> object:
                return pl.SQLContext(t=reader(path)).execute(SUMMARY).collect()

            sql = SUMMARY.replace("FROM t", f"FROM '{path}'")
            self.compare_with_peers(f"{extension} in", [f"t={path}", "-c", SUMMARY], sql, read)
            arguments = [f"t={source}", "-c", "FROM t", "-o", str(output_path)]
            sql = f"COPY (FROM '{source}') TO '{output_path}' {options}"
            self.compare_with_peers(
                f"{extension} out", arguments, sql, partial(writers[extension], csv(source), output_path)
            )

    def collect_timer_output(self, arguments: list[str], script: str, at_terminal: bool = False) -> list[float]:
        """Returns the time that `.timer` reports for each statement. Matches are counted only at a terminal."""
        master, slave = pty.openpty()
        command = [self.args.joinsh, *arguments, "-c", script]
        stdout = slave if at_terminal else subprocess.DEVNULL
        with subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True) as process:
            os.close(slave)
            with contextlib.suppress(OSError):
                while os.read(master, 1 << 16):
                    pass
            messages = process.communicate()[1]
        os.close(master)
        if process.returncode:
            raise RuntimeError(messages)
        return [float(seconds) for seconds in re.findall(r"Time: ([\d.]+)", messages)]

    def list_table_sources(self) -> dict[str, tuple[list[str], str]]:
        """Returns the arguments and the script prefix that provide the tables, from files and loaded."""
        files = self.generate_shapes_tables("payments", "users")
        return {"files": (files, ".timer on\n"), "loaded": ([], "".join(f".load {f}\n" for f in files) + ".timer on\n")}

    def time_why(self) -> None:
        for (mode, (arguments, start)), key in itertools.product(
            self.list_table_sources().items(), ["user_id", "email"]
        ):
            script = start + f"{JOIN.format(key=key)}.why\n" * 3
            times = [seconds for _ in range(self.args.runs) for seconds in self.collect_timer_output(arguments, script)]
            join, why = statistics.median(times[0::2]), statistics.median(times[1::2])
            print(f".why on {key}, {mode}: {why:.3f} s, {why / join:.1f} times the join's {join:.3f} s")

    def time_match_summary(self) -> None:
        for mode, (arguments, start) in self.list_table_sources().items():
            # Without a terminal there is no match summary, and with this setting no warning.
            without_warnings = f"SET expect_joins = 'many_to_many';\n{start}"
            joins = JOIN.format(key="user_id") * 7
            with_diagnostics, without_diagnostics = [], []
            for _ in range(self.args.runs):
                with_diagnostics += self.collect_timer_output(arguments, start + joins, at_terminal=True)
                without_diagnostics += self.collect_timer_output(arguments, without_warnings + joins)
            joinsh_seconds, baseline_seconds = (
                statistics.median(with_diagnostics),
                statistics.median(without_diagnostics),
            )
            print(
                f"match summary and warnings, {mode}: {joinsh_seconds:.3f} s, {joinsh_seconds / baseline_seconds:.2f} times the {baseline_seconds:.3f} s without"
            )

    def time_terminal(self) -> None:
        [payments], big = self.generate_shapes_tables("payments"), self.directory / "big.csv"
        header, rows = Path(payments).read_bytes().split(b"\n", 1)
        with big.open("wb") as file:
            file.writelines([header + b"\n", *[rows] * math.ceil(1e9 / len(rows))])
        runs = []
        for _ in range(11):
            terminal = Terminal([self.args.joinsh, str(big)])
            completed = terminal.time_key("FROM big WHERE em", "\t", "ail")
            terminal.time_key("", "\x03", "joinsh>")
            runs.append(
                (terminal.startup_seconds, completed, terminal.time_key("SELECT * FROM big LIMIT 10;", "\r", "preview"))
            )
            terminal.close()
        prompt, tab, preview = (1000 * statistics.median(times) for times in zip(*runs, strict=True))
        size = big.stat().st_size / 1e9
        print(f"with a file of {size:.1f} GB: prompt {prompt:.1f} ms, Tab {tab:.1f} ms, preview {preview:.1f} ms")

    def measure_limited(self, name: str, command: list[str]) -> None:
        """Both time and memory are those of a whole process, even for a peer."""
        seconds, peaks = zip(*(measure_process(command, 3600) for _ in range(self.args.runs)))
        print(f"{name:10} {statistics.median(seconds):6.2f} s, at most {max(peaks)} MiB of {MEMORY_LIMIT}", flush=True)

    def time_spilled_join(self) -> None:
        tables = {name: generate_table(H2O, name, self.args) for name in ("x", "big")}
        sql, output_path = read_sections(H2O, "query")["big_inner"], str(self.directory / "out.csv")
        self.measure_limited(
            "joinsh", [self.args.joinsh, *tables.values(), "--memory-limit", MEMORY_LIMIT, "-c", sql, "-o", output_path]
        )
        views = "".join(f"CREATE VIEW {name} AS FROM '{path}';" for name, path in tables.items())
        script = f"SET memory_limit = '{MEMORY_LIMIT}'; SET temp_directory = '{self.directory}'; {views} COPY ({sql}) TO '{output_path}'"
        self.measure_limited(
            "duckdb", [sys.executable, "-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", script]
        )

    def time_spilled_others(self) -> None:
        files = [generate_table(H2O, name, self.args) for name in ("x", "big")]
        for name, sql in SPILLING_QUERIES.items():
            self.measure_limited(
                name, [self.args.joinsh, *files, "--memory-limit", MEMORY_LIMIT, "-c", sql.format(x=files[0])]
            )


def main() -> None:
    benchmarks = [
        "startup",
        "dialects",
        "formats",
        "why",
        "match_summary",
        "terminal",
        "spilled_join",
        "spilled_others",
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", default=benchmarks, help=f"some of {', '.join(benchmarks)}")
    parser.add_argument("--joinsh", default="target/release/joinsh")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="of the suites' tables")
    parser.set_defaults(seed=1)
    args = parser.parse_args()
    BENCH_HOME.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BENCH_HOME) as directory:
        bench = Bench(args, Path(directory))
        for benchmark in args.benchmarks:
            getattr(bench, f"time_{benchmark}")()


if __name__ == "__main__":
    main()
