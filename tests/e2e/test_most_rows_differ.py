"""A table whose first rows nearly all differ is joined at once, with the same result."""

import pytest

from tests.support.program import diff
from tests.support.proxy import Proxy

ROWS = 100_000


def fill(postgres, is_shifted):
    postgres.execute(
        f"CREATE TABLE a AS SELECT i AS id, i / 4.0 AS amount, timestamp '2025-01-01' + "
        f"i * interval '1 min' AS at, repeat('x', 300) AS pad "
        f"FROM generate_series(1, {ROWS}) i;"
        f"CREATE TABLE b AS SELECT id, amount, at + CASE WHEN {is_shifted} THEN interval '9 h' "
        "ELSE '0' END AS at, pad FROM a WHERE id <> 77777;"
        "INSERT INTO b VALUES (5, 0, NULL), (0, 1, NULL)"
    )


def compare(postgres):
    flags = ["--table", "a=b", "--key", "id", "--money", "amount", "--show-values", "--jobs", 1]
    with Proxy(postgres.server.port) as proxy:
        url = proxy.address(postgres.url)
        return diff(url, url, *flags, "--memory", "64M"), proxy.downward.bytes


@pytest.mark.parametrize(
    ("is_shifted", "changed", "least_share", "most_share"),
    [
        ("id % 20 > 0", ROWS * 95 // 100 - 2, 0.5, 0.95),  # read once
        ("id <= 8000", 7999, 1.05, 2),  # the first rows mislead, so it goes back
        ("id <= 1000", 999, 0.99, 1.01),
    ],
)
def test_only_the_bytes_read_depend_on_the_way(
    postgres, is_shifted, changed, least_share, most_share
):
    fill(postgres, is_shifted)
    plain, plain_bytes = compare(postgres)  # with no estimate of the rows, there is no early answer
    postgres.execute("ANALYZE a")
    outcome, read_bytes = compare(postgres)
    assert least_share < read_bytes / plain_bytes < most_share
    assert outcome.counts == {"missing": 1, "extra": 1, "duplicated": 1, "changed": changed}
    assert outcome.table == plain.table


def test_mysql_on_one_connection_keeps_its_snapshot(new_database):
    mysql = new_database("mysql")
    for name, offset in (("a", 0), ("b", 1)):
        mysql.execute(
            f"CREATE TABLE {name} (id int PRIMARY KEY, v int) "
            f"SELECT seq AS id, seq + {offset} AS v FROM seq_1_to_{ROWS * 3 // 2}"
        )
    mysql.execute("ANALYZE TABLE a")
    outcome = diff(mysql, mysql, "--table", "a=b", "--max-connections", 1)
    assert outcome.counts == {"changed": ROWS * 3 // 2}
    assert not outcome.table["narrowed_by"]
