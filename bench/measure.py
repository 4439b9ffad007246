"""Timing, peers and the shared database. Every figure is a ratio to something in the same run."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.support.engines.postgres import PostgresServer, postgres_program
from tests.support.environments import python_bin
from tests.support.program import RELEASE, ROOT, environment
from tests.support.servers import Servers

Command = Sequence[str | Path]
SCALE = float(os.environ.get("BENCH_SCALE", "1"))  # below 1 for a trial run


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # the largest peak of any one command
    cpu_seconds: float = 0  # user and system, of all the commands but not of their servers


def time_once(commands: Sequence[Command], exit_code: int, env: Mapping[str, str]) -> Timing:
    with ExitStack() as stack:
        usages = [stack.enter_context(tempfile.NamedTemporaryFile("r")) for _ in commands]
        start = time.monotonic()
        running = [
            subprocess.Popen(
                ["/usr/bin/time", "-f", "%M %U %S", "-o", usage.name, *command],
                stdout=subprocess.DEVNULL,
                env=environment(env),
            )
            for command, usage in zip(commands, usages, strict=True)
        ]
        codes = [process.wait() for process in running]
        seconds = time.monotonic() - start
        if set(codes) != {exit_code}:
            raise RuntimeError(f"{commands} ended with {codes}, not {exit_code}")
        used = [[float(word) for word in usage.read().split()[-3:]] for usage in usages]
        peak = max(kilobytes for kilobytes, _, _ in used) / 1024
        return Timing(seconds, peak, sum(user + system for _, user, system in used))


def measure(
    *commands: Command, exit_code: int = 0, runs: int = 3, env: Mapping[str, str] | None = None
) -> Timing:
    """Runs the commands side by side; gives the median times and the highest memory."""
    timings = [time_once(commands, exit_code, env or {}) for _ in range(runs)]
    times = sorted(timing.seconds for timing in timings)
    cpu_times = sorted(timing.cpu_seconds for timing in timings)
    peak = max(timing.megabytes for timing in timings)
    return Timing(times[runs // 2], peak, cpu_times[runs // 2])


def cutover(*arguments: str | Path) -> Command:
    return [RELEASE, *arguments]


def duckdb_join(*files: Path) -> Command:
    """A full join of two files of orders on their rows' hashes."""
    left, right = (f"(SELECT order_id, hash(t) AS h FROM '{file}' t)" for file in files)
    query = f"SELECT count(*) FROM {left} a FULL JOIN {right} b USING (order_id) "
    query += "WHERE a.h IS DISTINCT FROM b.h"
    script = "import sys, duckdb; print(duckdb.sql(sys.argv[1]).fetchall())"
    return [python_bin("duckdb") / "python", "-c", script, query]


def reladiff(url: str, source: str, target: str) -> Command:
    """As between two servers. Given one URL twice, it would join the tables in the server."""
    flags = ["-k", "order_id", "-c", "%", "-j", "2", "--algorithm", "hashdiff"]
    return [python_bin("reladiff") / "reladiff", url, source, url, target, *flags]


def psql(url: str, *arguments: str | Path) -> Command:
    return [postgres_program("psql"), "-qX", "-v", "ON_ERROR_STOP=1", *arguments, url]


def copy_binary(url: str, table: str) -> Command:
    return psql(url, "-c", f"COPY {table} TO STDOUT (FORMAT binary)")


def judge(figure: float, at_most: float | None, unit: str = "") -> str:
    if at_most is None:
        return ""
    return f"{at_most:g}{unit}: {'met' if figure <= at_most else 'MISSED'}"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_ratio(
    work: str,
    ours: Sequence[str],
    against: str,
    theirs: Sequence[str],
    ratio: float,
    at_most: float | None,
) -> None:
    shown = f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"
    print_row(work, *ours, against, *theirs, shown, judge(ratio, at_most))


class Bench(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="cutover-bench-")))
        self.servers = Servers()
        self.callback(self.servers.close)
        self.tables: set[str] = set()
        print("| Work | Cost | Memory | Against | Its cost | Its memory | Ratio | Target |")
        print("|---|--:|--:|---|--:|--:|--:|---|")

    @property
    def postgres_url(self) -> str:
        return str(self.servers.get(PostgresServer).url())

    def orders(self, name: str, every: int = 0, rows: int = 5_000_000) -> str:
        """Builds a table of orders.sql once. One amount in `every` is a cent off."""
        if name not in self.tables:
            settings = {"rows": int(rows * SCALE), "name": name, "every": every}
            flags = [f"--set={key}={value}" for key, value in settings.items()]
            command = psql(self.postgres_url, *flags, "-f", ROOT / "bench/orders.sql")
            subprocess.run(command, check=True, env={"PGOPTIONS": "-c client_min_messages=error"})
            subprocess.run(psql(self.postgres_url, "-c", "CHECKPOINT"), check=True)
            self.tables.add(name)
        return name

    def report(
        self, work: str, ours: Timing, against: str, theirs: Timing, at_most: float | None = None
    ) -> None:
        """A ratio of elapsed times."""
        cells = [(f"{each.seconds:.3g} s", f"{each.megabytes:.0f} MB") for each in (ours, theirs)]
        print_ratio(work, cells[0], against, cells[1], ours.seconds / theirs.seconds, at_most)

    def report_cpu(
        self, work: str, ours: Timing, against: str, theirs: Timing, at_most: float | None = None
    ) -> None:
        """A ratio of CPU seconds."""
        cells = [
            (f"{each.cpu_seconds:.3g} s of CPU", f"{each.megabytes:.0f} MB")
            for each in (ours, theirs)
        ]
        ratio = ours.cpu_seconds / theirs.cpu_seconds
        print_ratio(work, cells[0], against, cells[1], ratio, at_most)

    def report_bytes(
        self, work: str, ours: int, against: str, theirs: int, at_most: float | None = None
    ) -> None:
        """A ratio of bytes sent, as a Proxy counts them."""
        cells = [(f"{each:,} bytes", "") for each in (ours, theirs)]
        print_ratio(work, cells[0], against, cells[1], ours / theirs, at_most)

    def report_absolute(
        self, work: str, figure: float, unit: str, at_most: float, megabytes: float | None = None
    ) -> None:
        """A figure whose target is no ratio, such as seconds or round trips."""
        memory = "" if megabytes is None else f"{megabytes:.0f} MB"
        shown = f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
        target = judge(figure, at_most, f" {unit}")
        print_row(work, f"{shown} {unit}", memory, "", "", "", "", target)
