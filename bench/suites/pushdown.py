"""`cutover diff --pushdown both` beside reladiff, with both tables behind one slow link."""

from bench.measure import Bench, Command, Timing, cutover, measure, reladiff
from tests.support.engines.postgres import PostgresServer
from tests.support.proxy import Proxy

ROWS = 1_000_000
LINK = {"round_trip_ms": 30, "megabits": 100}


def ours(url: str, source: str, target: str, *flags: str) -> Command:
    return cutover("diff", url, url, "--table", f"{source}={target}", *flags)


def counted(proxy: Proxy, command: Command, exit_code: int, runs: int = 1) -> tuple[Timing, int]:
    before = proxy.bytes
    timing = measure(command, exit_code=exit_code, runs=runs)
    return timing, (proxy.bytes - before) // runs


def run(bench: Bench) -> None:
    source = bench.orders("far_orders", rows=ROWS)
    cases = [
        ("equal", bench.orders("far_copy", rows=ROWS), 0, 1 / 200, 0.6),
        ("200 rows changed", bench.orders("far_x", every=5000, rows=ROWS), 1, 1 / 20, 0.3),
    ]
    with Proxy(bench.servers.get(PostgresServer).port, **LINK) as proxy:
        url = proxy.address(bench.postgres_url)
        for work, target, code, most_bytes, most_time in cases:
            name = f"Pushdown at 100 Mbit/s and 30 ms, {work}"
            pushed = ours(url, source, target, "--pushdown", "both")
            timing, sent = counted(proxy, pushed, code, runs=3)
            plain_timing, plain_sent = counted(proxy, ours(url, source, target), code)
            peer_timing, peer_sent = counted(proxy, reladiff(url, source, target), 0)
            bench.report(name, timing, "reladiff", peer_timing, most_time)
            bench.report(name, timing, "without the flag", plain_timing)
            bench.report_bytes(name, sent, "without the flag", plain_sent, most_bytes)
            bench.report_bytes(name, sent, "reladiff", peer_sent)
