"""Times how joinsh scales: with threads, rows and files, without vector instructions, and by join algorithm.

Each time is the median of several runs.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import duckdb
from sql_suite import (
    BENCH_HOME,
    SCRIPT_DIRECTORY,
    generate_table,
    measure_peak_mib,
    read_sections,
    run_peer,
)

QUERIES = {"shapes": ["sparse_key", "text_key", "reconcile", "ordered", "as_of"], "h2o": ["medium_inner"]}
ALGORITHMS = ["auto", "nested_loop", "sort_merge", "mpc"]
SIZES = [(300, 300), (3_000, 3_000), (10_000, 10_000), (50_000, 50_000), (10**6, 10**6), (10**6, 3), (10**6, 10_000)]


class Bench:
    def __init__(self, args: argparse.Namespace, directory: Path) -> None:
        self.args, self.directory = args, directory

    def measure_seconds(self, *arguments: str, cpu: str = "", runs: int = 0) -> float:
        """Times a whole process. Its rows go to the null device, since no threads can speed up writing one file."""

        def time_once() -> float:
            start = time.perf_counter()
            env = {**os.environ, "JOINSH_CPU": cpu}
            subprocess.run([self.args.joinsh, *arguments], check=True, env=env, stdout=subprocess.DEVNULL)
            return time.perf_counter() - start

        return statistics.median(time_once() for _ in range(runs or self.args.runs))

    def list_queries(self, scale: float = 1.0) -> list[tuple[str, dict[str, str], str]]:
        queries, size = [], argparse.Namespace(scale=scale, seed=1)
        for stem, names in QUERIES.items():
            suite = SCRIPT_DIRECTORY / "suites" / f"{stem}.sql"
            for name in names:
                sql = read_sections(suite, "query")[name]
                table_names = [table for table in read_sections(suite, "table") if re.search(rf"\b{table}\b", sql)]
                queries.append((name, {table: generate_table(suite, table, size) for table in table_names}, sql))
        return queries

    def time_threads(self) -> None:
        cores = len(os.sched_getaffinity(0))
        for name, tables, sql in self.list_queries():
            # The commands alternate, so that noise affects both equally.
            commands = [[*tables.values(), "-c", f"SET threads = {n}; {sql}"] for n in (1, cores)]
            rounds = [
                [self.measure_seconds(*command, runs=1) for command in commands] for _ in range(3 * self.args.runs)
            ]
            one, all_cores = (statistics.median(times) for times in zip(*rounds, strict=True))
            print(
                f"{name:14} 1 thread {one:.3f}  {cores} threads {all_cores:.3f}  speedup {one / all_cores:.2f}x",
                flush=True,
            )

    def time_rows(self) -> None:
        for (name, small_tables, sql), (_, large_tables, _) in zip(
            self.list_queries(0.1), self.list_queries(), strict=True
        ):
            small, large = (
                self.measure_seconds(*tables.values(), "-c", sql) for tables in (small_tables, large_tables)
            )
            print(f"{name:14} a tenth {small:.3f}  all {large:.3f}  growth {large / small:.1f}x", flush=True)

    def time_streaming(self) -> None:
        _, tables, sql = self.list_queries()[-1]
        tripled_path = self.directory / "x.csv"
        with open(tables["x"], "rb") as source:
            header, body = source.readline(), source.read()
        with open(tripled_path, "wb") as output_path:
            output_path.writelines([header, body, body, body])
        peaks = [
            measure_peak_mib(self.args.joinsh, {**tables, "x": x}, sql, 60) for x in (tables["x"], str(tripled_path))
        ]
        print(f"medium_inner: {peaks[0]} MiB, and {peaks[1]} MiB at three times the rows")

    def time_portable(self) -> None:
        for name, tables, sql in self.list_queries():
            joinsh_seconds = self.measure_seconds(*tables.values(), "-c", sql, cpu="portable")
            peer_seconds = statistics.median(run_peer("duckdb", tables, sql, False, [os.devnull] * self.args.runs, 300))
            print(
                f"{name:14} duckdb {peer_seconds:.3f}  joinsh {joinsh_seconds:.3f}  speedup {peer_seconds / joinsh_seconds:.2f}x",
                flush=True,
            )

    def time_small_files(self) -> None:
        for file in range(5000):
            rows = "".join(f"{file * 100 + row},{row % 7},item {row}\n" for row in range(100))
            (self.directory / f"part{file}.txt").write_text(f"id,k,label\n{rows}")
        sql = f"SELECT k, count(*), sum(id), max(label) FROM read_csv('{self.directory}/part*.txt') GROUP BY k"
        start = time.perf_counter()
        duckdb.connect().execute(sql).fetchall()
        peer_seconds, joinsh_seconds = time.perf_counter() - start, self.measure_seconds("-c", sql)
        print(
            f"5,000 files of 100 rows: duckdb {peer_seconds:.3f}  joinsh {joinsh_seconds:.3f}  speedup {peer_seconds / joinsh_seconds:.2f}x"
        )

    def time_algorithms(self) -> None:
        keys = {"dense": "{}", "sparse": "hash({}) >> 12", "text": "'key ' || md5(({})::VARCHAR)", "sorted": "{} * 999"}
        for kind, key in keys.items():
            for left, right in SIZES:
                order = "k" if kind == "sorted" else "hash(i + 1)"
                for name, rows, value in [("l", left, f"hash(i) % {right}"), ("r", right, "i")]:
                    query = f"SELECT {key.format(f'({value})')} AS k, i AS v FROM range({rows}) t(i) ORDER BY {order}"
                    duckdb.connect().execute(f"COPY ({query}) TO '{self.directory / name}.csv'")
                usable = [name for name in ALGORITHMS if name != "nested_loop" or left * right <= 10**7]
                times = self.time_loaded_joins(usable)
                line = "  ".join(f"{name} {1000 * seconds:.1f} ms" for name, seconds in times.items())
                slowdown = times["auto"] / max(min(times.values()), 1e-4)
                print(
                    f"{kind:6} {left:>9,} with {right:>9,}  auto is {slowdown:.2f} times the best  {line}", flush=True
                )

    def time_loaded_joins(self, algorithms: list[str]) -> dict[str, float]:
        """The `algorithms` alternate in one process, so that noise affects all equally."""
        join = "SELECT max(l.v + r.v) FROM l JOIN r ON l.k = r.k;"
        round_script = "".join(
            f"SET join_algorithm = '{name}';\n.timer on\n{join}\n.timer off\n" for name in algorithms
        )
        script = f".load {self.directory}/l.csv\n.load {self.directory}/r.csv\n" + round_script * (5 * self.args.runs)
        stderr = subprocess.run([self.args.joinsh, "-c", script], check=True, text=True, capture_output=True).stderr
        times = [float(seconds) for seconds in re.findall(r"Time: ([\d.]+)", stderr)]
        return {name: statistics.median(times[index :: len(algorithms)]) for index, name in enumerate(algorithms)}


def main() -> None:
    benchmarks = ["threads", "rows", "streaming", "portable", "small_files", "algorithms"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", default=benchmarks, help=f"some of {', '.join(benchmarks)}")
    parser.add_argument("--joinsh", default="target/release/joinsh")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    BENCH_HOME.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BENCH_HOME) as directory:
        bench = Bench(args, Path(directory))
        for benchmark in args.benchmarks:
            getattr(bench, f"time_{benchmark}")()


if __name__ == "__main__":
    main()
