"""Times statements that a naive plan runs in quadratic time, at a size N and at 10 N.

Each time is the median of several runs of a whole process. The command fails if a time grows 15-fold or more.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

MAX_GROWTH = 15
ScriptGenerator = Callable[[int], str]


def query_table(sql: str) -> ScriptGenerator:
    """Returns the generator of a script that runs `sql`, in which `{n}` is the row count of the table t."""
    table = """CREATE TABLE t AS SELECT i, i % 100 AS g, i * 7919 % ({n} + 9) AS k, md5(i::TEXT) AS s,
        nullif(i % 1000, 7) AS x FROM range({n}) r(i);"""
    return lambda row_count: (table + sql).format(n=row_count)


def query_wide_table(sql: str) -> ScriptGenerator:
    """Returns the generator of a script that runs `sql`, in which `{columns}` lists the columns of the table w."""

    def generate_script(column_count: int) -> str:
        definitions = ", ".join(f"i + {index} AS c{index}" for index in range(column_count))
        columns = ", ".join(f"c{index}" for index in range(column_count))
        return f"CREATE TABLE w AS SELECT {definitions} FROM range(20) r(i); {sql.format(columns=columns)}"

    return generate_script


def chain_ctes(length: int) -> str:
    steps = (f"t{i} AS (SELECT a.id, b.hoge FROM t{i - 1} a LEFT JOIN R b USING (id))" for i in range(1, length + 1))
    return f"WITH t0 AS (FROM R), {', '.join(steps)} FROM t{length}"


def chain_left_joins(length: int) -> str:
    joins = " ".join(f"LEFT JOIN R t{i} ON t{i}.id = t{i - 1}.id" for i in range(1, length + 1))
    return f"SELECT t0.id, t{length}.hoge FROM R t0 {joins}"


def find_keys(table_count: int) -> str:
    tables = (
        f"CREATE TABLE t{i} AS SELECT {i}000000 + i AS t{i}_id, {i + 1}000000 + i // 2 AS t{i + 1}_id FROM range(2000) r(i);"
        for i in range(1, table_count + 1)
    )
    return "\n".join([*tables, ".keys"])


def change_single_rows(row_count: int) -> str:
    inserts = (f"INSERT INTO p VALUES ({i}, 0);" for i in range(row_count))
    updates = (f"UPDATE p SET v = 1 WHERE id = {i};" for i in range(row_count))
    return "\n".join(["CREATE TABLE p (id BIGINT PRIMARY KEY, v BIGINT);", *inserts, *updates])


# Each case has its smaller size N, and the generator of its script.
CASES: dict[str, tuple[int, ScriptGenerator]] = {
    "lateral_top_n": (
        100_000,
        query_table("""SELECT count(*) FROM t a,
            LATERAL (SELECT b.i FROM t b WHERE b.g = a.g AND b.i < a.i ORDER BY b.i DESC LIMIT 3)"""),
    ),
    "band_aggregate": (
        100_000,
        query_table("SELECT sum((SELECT max(k) FROM t b WHERE b.i BETWEEN a.i - {n} // 8 AND a.i)) FROM t a"),
    ),
    "exists_not_equal": (
        100_000,
        query_table("SELECT count(*) FROM t a WHERE EXISTS (FROM t b WHERE a.g = b.g AND a.i % 100 <> b.i % 100)"),
    ),
    "exists_two_inequalities": (
        100_000,
        query_table("SELECT count(*) FROM t a WHERE NOT EXISTS (FROM t b WHERE b.k > a.k AND b.i > a.i)"),
    ),
    "count_not_equal": (100_000, query_table("SELECT count(*) FROM t a JOIN t b ON a.k <> b.k")),
    "arg_max_inequality": (
        100_000,
        query_table("SELECT sum((SELECT arg_max(b.g, b.k) FROM t b WHERE b.i < a.i)) FROM t a"),
    ),
    "text_inequality": (100_000, query_table("SELECT sum((SELECT count(*) FROM t b WHERE b.s < a.s)) FROM t a")),
    "not_in_six_columns": (
        100_000,
        query_table("SELECT count(*) FROM t WHERE (i, g, k, x, s, x) NOT IN (SELECT i, g, k + 1, x, s, x FROM t)"),
    ),
    "cte_chain": (30, chain_ctes),
    "left_join_chain": (40, chain_left_joins),
    "unpivot": (400, query_wide_table("SELECT count(*) FROM w UNPIVOT (v FOR name IN ({columns}))")),
    "except": (400, query_wide_table("SELECT count(*) FROM (FROM w EXCEPT FROM w)")),
    "natural_join": (400, query_wide_table("SELECT count(*) FROM w a NATURAL JOIN w b")),
    "keys": (20, find_keys),
    "single_row_changes": (1000, change_single_rows),
}


def time_script(binary: str, script: str, run_count: int) -> float:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "script.sql")
        path.write_text(script + "\n")
        times = []
        for _ in range(run_count):
            with path.open() as stdin:
                start = time.perf_counter()
                subprocess.run([binary], stdin=stdin, capture_output=True, check=True)
                times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"some of {', '.join(CASES)}")
    parser.add_argument("--joinsh", default="target/release/joinsh")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    max_growth = 0.0
    for name in args.cases:
        size, generate_script = CASES[name]
        small, large = (time_script(args.joinsh, generate_script(n), args.runs) for n in (size, 10 * size))
        max_growth = max(max_growth, large / small)
        print(f"{name:24} N = {size:>7,}  {small:.3f} s  10 N {large:.3f} s  growth {large / small:.1f}x", flush=True)
    return int(max_growth >= MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
