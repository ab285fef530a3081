"""Benchmarks joinsh against its peers on the same files, and compares each engine's first result with DuckDB's.

files:  CSV files in, CSV file out. joinsh is timed as a whole process.
loaded: tables already in memory; the result is stored as a table. joinsh is timed by `.timer`.

The speedup is the fastest correct peer's time over joinsh's, query by query; each time is a median.
"""

import argparse
import json
import math
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, Any

import duckdb
from peers import PEERS, Tables, rewrite_asof

SCRIPT_DIRECTORY = Path(__file__).parent
BENCH_HOME = Path(os.environ.get("BENCH_HOME", Path(tempfile.gettempdir()) / "joinsh-bench"))
MEMORY_LIMIT_BYTES = 20 << 30
MACROS = """
CREATE MACRO scaled(n) AS greatest(1, (n * {scale}::DOUBLE)::BIGINT);
CREATE MACRO seq(n) AS TABLE SELECT * FROM range(scaled(n)) t(i);
CREATE MACRO unit(i, salt) AS (hash(i * 1009 + salt + {seed} * 1000000000039) >> 11) / 9007199254740992.0::DOUBLE;
CREATE MACRO pick(i, salt, n) AS floor(unit(i, salt) * n)::BIGINT;
CREATE MACRO zipf(i, salt, n) AS floor(n ^ unit(i, salt))::BIGINT;
CREATE MACRO sparse(i) AS (hash(i + {seed} * 1000000000039) >> 12)::BIGINT;
"""


Fingerprint = tuple[Any, ...]


class EngineError(Exception):
    """An engine returned no correct result. The first argument is the label that the report shows."""


def read_sections(suite: Path, kind: str) -> dict[str, str]:
    sections = re.findall(rf"^-- {kind}: (\w+)\n(.*?)(?=^-- |\Z)", suite.read_text(), re.MULTILINE | re.DOTALL)
    return {name: sql.strip().rstrip(";") for name, sql in sections}


def generate_table(suite: Path, name: str, args: argparse.Namespace) -> str:
    """Generates the table on first use. A table without SQL comes from the TPC-H generator."""
    generator_sql = read_sections(suite, "table")[name]
    directory = BENCH_HOME / (f"{suite.stem}-{args.scale}-{args.seed}" if generator_sql else f"tpch-{args.scale}")
    path = directory / f"{name}.csv"
    if not path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as temp_directory:
            if generator_sql:
                macros = MACROS.format(scale=args.scale, seed=args.seed)
                duckdb.connect().execute(f"{macros} COPY ({generator_sql}) TO '{temp_directory}/{name}.csv'")
            else:
                run_command(["tpchgen-cli", "csv", "-s", str(args.scale), "-T", name, "-o", temp_directory], 3600)
            Path(temp_directory, path.name).rename(path)
    return str(path)


def run_command(
    command: list[str], seconds: float, stdin: str = "", stdout: int | IO[str] = subprocess.PIPE
) -> subprocess.CompletedProcess[str]:
    try:
        result = subprocess.run(
            command,
            check=False,
            input=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            timeout=seconds,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES)),
        )
    except subprocess.TimeoutExpired:
        raise EngineError("timeout") from None
    if result.returncode:
        raise EngineError("error", result.stderr.strip()[-300:])
    return result


def run_peer(peer: str, tables: Tables, sql: str, loaded: bool, output_paths: list[str], timeout: float) -> list[float]:
    job = json.dumps({"peer": peer, "tables": tables, "sql": sql, "loaded": loaded, "output_paths": output_paths})
    stdout = run_command([sys.executable, str(SCRIPT_DIRECTORY / "peers.py")], timeout, job).stdout
    return [float(seconds) for seconds in json.loads(stdout.splitlines()[-1])]


def run_joinsh(
    binary: str, tables: Tables, sql: str, loaded: bool, output_paths: list[str], timeout: float
) -> list[float]:
    """Returns the seconds of one run per entry of `output_paths`. Each run is a new process, so nothing is cached."""
    script = "".join(f".load {path} {name}\n" for name, path in tables.items())
    script += f".timer on\nCREATE TABLE ans AS {sql};\n.timer off\n.mode csv\nSELECT * FROM ans;\n"
    times = []
    for output_path in output_paths:
        with open(output_path, "w") as file:
            if loaded:
                timer = re.search(
                    r"^Time: ([\d.]+) s", run_command([binary], timeout, script, file).stderr, re.MULTILINE
                )
                if not timer:
                    raise EngineError("no timer")
                times.append(max(float(timer[1]), 1e-4))
            else:
                start = time.perf_counter()
                run_command([binary, *tables.values(), "--mode", "csv", "-c", sql], timeout, stdout=file)
                times.append(time.perf_counter() - start)
    return times


def measure_process(command: list[str], timeout: float) -> tuple[float, int]:
    """Returns the seconds and peak MiB of `command`. A child inherits its parent's peak, so a small wrapper runs it."""
    wrapper = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, kib = run_command([sys.executable, "-S", "-c", wrapper, *command], timeout).stdout.split()
    return float(seconds), int(kib) // 1024


def measure_peak_mib(binary: str, tables: Tables, sql: str, timeout: float) -> int:
    """Returns joinsh's peak memory from files, in a run of its own."""
    return measure_process([binary, *tables.values(), "-c", sql], timeout)[1]


def compute_fingerprint(path: str, types: list[str], ordered: bool) -> Fingerprint:
    """Row count, a hash of the exact columns, and each float column's sum weighted by its row's hash."""
    columns = {f"c{i}": kind for i, kind in enumerate(types)}
    exact = [name for name, kind in columns.items() if kind != "DOUBLE"]
    row = f"hash({', '.join(['0', *exact, *(['row_number() OVER ()'] if ordered else [])])})"
    sums = "".join(f", sum({name} * (1 + h % 1009))" for name in columns if name not in exact)
    source = f"read_csv('{path}', columns={columns}, header=true, auto_detect=false, delim=',', quote='\"', escape='\"', nullstr=['', '\\N'])"
    try:
        return tuple(
            duckdb.connect()
            .sql(f"SELECT count(*), sum(h){sums} FROM (SELECT *, {row} AS h FROM {source})")
            .fetchall()[0]
        )
    except duckdb.Error as error:
        raise EngineError("WRONG", str(error)[:300]) from None


def assert_same_result(actual: Fingerprint, reference: Fingerprint) -> None:
    sums = zip(actual[2:], reference[2:])
    if actual[:2] != reference[:2] or not all(
        a == b or None not in (a, b) and math.isclose(a, b, rel_tol=1e-9) for a, b in sums
    ):
        raise EngineError("WRONG", f"actual fingerprint {actual}, expected {reference}")


def get_result_types(tables: Tables, sql: str) -> list[str]:
    db = duckdb.connect()
    for name, path in tables.items():
        db.execute(f"CREATE VIEW {name} AS FROM read_csv('{path}')")
    return ["DOUBLE" if str(t).startswith(("DECIMAL", "FLOAT")) else str(t) for t in db.sql(rewrite_asof(sql)).types]


def benchmark_query(tables: Tables, sql: str, args: argparse.Namespace) -> dict[str, dict[str, float | str]]:
    """Returns the median seconds, or an error label, by mode and engine. DuckDB runs first, as the reference."""
    types, reference = get_result_types(tables, sql), None
    ordered = "ORDER BY" in sql and "DOUBLE" not in types  # floats may tie differently
    results: dict[str, dict[str, float | str]] = {mode: {} for mode in args.modes}
    for engine in dict.fromkeys(["duckdb", *args.peers, *(["joinsh"] if args.joinsh else [])]):
        run, target = (run_joinsh, args.joinsh) if engine == "joinsh" else (run_peer, engine)
        try:
            with tempfile.TemporaryDirectory(dir=BENCH_HOME) as temp_directory:
                output_paths = [f"{temp_directory}/{i}.csv" for i in range(args.runs)]
                file_paths = output_paths if "files" in args.modes else output_paths[:1]
                times = run(target, tables, sql, False, file_paths, args.timeout)
                actual = compute_fingerprint(output_paths[0], types, ordered)
                reference = reference or actual
                assert_same_result(actual, reference)
                if "files" in args.modes:
                    results["files"][engine] = statistics.median(times)
                if "loaded" in args.modes:
                    times = run(target, tables, sql, True, output_paths, args.timeout)
                    if engine == "joinsh":
                        assert_same_result(compute_fingerprint(output_paths[0], types, ordered), reference)
                    results["loaded"][engine] = statistics.median(times)
        except EngineError as error:
            if reference is None:
                sys.exit(f"no reference result from DuckDB: {error.args}")
            if engine == "joinsh" or args.verbose:
                print(f"  {engine}: {' '.join(error.args)}", file=sys.stderr)
            for mode in args.modes:
                results[mode].setdefault(engine, error.args[0])
    return results


def main() -> int:
    def split_list(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", help="a name under suites/, or the path of such a file")
    parser.add_argument("--joinsh", default="target/release/joinsh", help="the binary; '' times the peers alone")
    parser.add_argument("--only", type=split_list, help="queries, comma separated")
    parser.add_argument("--modes", type=split_list, default=["files", "loaded"])
    parser.add_argument("--peers", type=split_list, default=list(PEERS))
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one process")
    parser.add_argument("--goal", type=float, default=0, help="fail under this geometric-mean speedup")
    parser.add_argument("--floor", type=float, default=0, help="fail if any one query's speedup is under this")
    parser.add_argument("--verbose", action="store_true", help="print the error of each failed peer")
    args = parser.parse_args()
    if args.joinsh and not os.access(args.joinsh, os.X_OK):
        sys.exit(f"{args.joinsh} is not built")
    suite = Path(args.suite) if args.suite.endswith(".sql") else SCRIPT_DIRECTORY / "suites" / f"{args.suite}.sql"

    speedups: dict[str, dict[str, float]] = {mode: {} for mode in args.modes}
    failed = []
    for name, sql in read_sections(suite, "query").items():
        if args.only and name not in args.only:
            continue
        tables = {
            t: generate_table(suite, t, args) for t in read_sections(suite, "table") if re.search(rf"\b{t}\b", sql)
        }
        for mode, times in benchmark_query(tables, sql, args).items():
            line = "  ".join(f"{e} {t:7.3f}" if isinstance(t, float) else f"{e} {t:>7}" for e, t in times.items())
            joinsh_seconds = times.pop("joinsh", None)
            if isinstance(joinsh_seconds, float):
                speedups[mode][name] = min(t for t in times.values() if isinstance(t, float)) / joinsh_seconds
                line += f"  speedup {speedups[mode][name]:.2f}x"
                if mode == "files":
                    line += f"  peak {measure_peak_mib(args.joinsh, tables, sql, args.timeout)} MiB"
            elif joinsh_seconds and name not in failed:
                failed.append(name)
            print(f"{name:16} {mode:6}  {line}", flush=True)

    means = {
        mode: statistics.geometric_mean(mode_speedups.values())
        for mode, mode_speedups in speedups.items()
        if mode_speedups
    }
    summary = [
        f"{m} {means[m]:.2f}x (worst {min(speedups[m], key=speedups[m].__getitem__)} {min(speedups[m].values()):.2f}x)"
        for m in means
    ]
    print(
        f"{suite.stem}: speedup",
        "; ".join(summary) or "not measured",
        *(["; no correct result:", *failed] if failed else []),
    )
    is_below_goal = any(mean < args.goal or min(speedups[mode].values()) < args.floor for mode, mean in means.items())
    return int(bool(failed) or bool(args.joinsh and not means) or is_below_goal)


if __name__ == "__main__":
    sys.exit(main())
