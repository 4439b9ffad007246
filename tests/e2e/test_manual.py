"""Runs the walk-throughs and the examples of the general pages, and follows every page's links.

The pages of single engines and commands are run by the tests of those."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.engines.postgres import postgres_program
from tests.support.kafka import KafkaServer
from tests.support.program import BUILD, ROOT, run
from tests.support.servers import free_port

PAGES = ["causes", "diff", "evidence", "files", "long-runs", "postgresql", "reports", "rules"]
PAGES += ["pushdown", "shards"]
EVERY_PAGE = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ORDERS = """CREATE TABLE {} (order_id int, customer_name text, order_ts timestamp,
    total_amount numeric(12, 2), coupon_code text, status text)"""


def load(database, table, path):
    database.execute(ORDERS.format(table))
    with database.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
        copy.write(path.read_bytes())


@pytest.fixture
def shops(new_database, tmp_path):
    """The demo's files, in the databases that the examples name."""
    assert run("demo", "--keep", tmp_path / "desk").code == 0
    desk = tmp_path / "desk"
    old, new = new_database("postgres"), new_database("postgres")
    for database, file in (old, "orders.csv"), (new, "clean.csv"):
        database.execute("CREATE SCHEMA app")
        for table in "orders", "app.orders":
            load(database, table, desk / file)
            database.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (order_id)")
    new.execute("CREATE SCHEMA loaded")
    load(new, "loaded.orders", desk / "bad.csv")
    new.execute("CREATE INDEX ON loaded.orders (order_id); ANALYZE loaded.orders")
    with closing(sqlite3.connect(desk / "copy.db")) as copy, copy:
        copy.execute(ORDERS.format("orders"))
        rows = old.execute("SELECT * FROM orders")
        texts = [[cell if cell is None else str(cell) for cell in row] for row in rows]
        copy.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", texts)
    return desk, old, new


def read_page(page, old, new):
    text = (ROOT / page).read_text()
    return text.replace("postgresql://old/shop", old.url).replace("postgresql://new/shop", new.url)


def fill_in(text, values):
    for example, real in values.items():
        assert example in text
        text = text.replace(example, real)
    return text


def run_examples(text, desk, source):
    """Runs the page's SQL in the source, and then its commands. Returns what they print."""
    script = "set -eo pipefail; trap 'jobs -p | xargs -r kill; wait' EXIT\n"
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "yaml":
            (desk / block.split()[1]).write_text(block)
        elif language == "sql":
            source.execute(block.replace("checker", f"checker_{source.name}"))
        elif language == "sh" and not block.startswith("make "):
            script += block.replace("# exits 1", "&& exit 3 || [ $? = 1 ]")
    assert "cutover " in script
    path = f"{BUILD}:{Path(postgres_program('psql')).parent}:/usr/bin:/bin"
    passwords = dict.fromkeys(["PASSWORD", "OLD_PASSWORD"], "not asked for")
    settings = {"PATH": path, "PSO_DV_CONN_HOME": desk / "connections", **passwords}
    done = run("-xc", script, program="bash", cwd=desk, env=settings)
    assert done.code == 0, done.out[-2000:] + done.err[-2000:]
    return done.out


def follow_walk_through(text, desk, source):
    """Each line of output that a walk-through shows must really be printed."""
    printed = run_examples(text, desk, source)
    shown = "".join(re.findall(r"```text\n(.*?)```", text, re.DOTALL)).splitlines()
    assert shown and set(shown) <= set(printed.splitlines()), printed
    return printed


@pytest.fixture
def kafka(servers):
    return servers.get(KafkaServer)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_the_examples_run(shops, page):
    desk, old, new = shops
    run_examples(read_page(page, old, new), desk, old)


def test_signing_off_a_migration(new_database, tmp_path):
    old, new = new_database("postgres"), new_database("postgres")
    follow_walk_through(read_page("docs/sign-off.md", old, new), tmp_path, old)
    assert new.execute("SELECT sum(total)::text FROM orders") == [("500750.00",)]
    assert new.execute("INSERT INTO orders (total) VALUES (1) RETURNING id") == [(1001,)]
    assert "CHG-1042" in (tmp_path / "sign-off.html").read_text()


def test_replacing_dvt(new_database, tmp_path):
    old, new = new_database("postgres"), new_database("postgres")
    values = {"--user reader": "--user postgres"}
    for host, database in ("old", old), ("new", new):
        real = f"--host 127.0.0.1 --port {database.server.port} --database {database.name}"
        values[f"--host {host} --port 5432 --database shop"] = real
    text = fill_in(read_page("docs/replace-dvt.md", old, new), values)
    printed = follow_walk_through(text, tmp_path, old)
    assert len(re.findall(r"sum__total.*62345679\.99.*62345678\.99.*fail", printed)) == 2


def test_running_and_proving_a_pipeline(new_database, kafka, tmp_path):
    old, new = new_database("postgres"), new_database("postgres")
    name, port = f"manual_{old.name}", free_port()
    values = {
        '"database.hostname": "old"': '"database.hostname": "127.0.0.1"',
        '"5432"': f'"{old.server.port}"',
        '"database.dbname": "shop"': f'"database.dbname": "{old.name}"',
        '"shop"': f'"{name}"',
        '"cdc"': f'"{name}"',
        " cdc": f" {name}",
        "--listen 8083": f"--listen {port}",
        "127.0.0.1:8083": f"127.0.0.1:{port}",
        "kafka:9092": kafka.address,
        "--every 5m": "--every 100ms --rounds 2",
    }
    text = fill_in(read_page("docs/run-a-pipeline.md", old, new), values)
    follow_walk_through(text, tmp_path, old)
    assert new.execute("SELECT status, count(*) FROM orders GROUP BY 1") == [("new", 1000)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_index_lists_every_page():
    for page in EVERY_PAGE:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, link)
    index = ROOT / "docs/README.md"
    unlisted = [page for page in EVERY_PAGE[1:] if f"({page.name})" not in index.read_text()]
    assert unlisted == [index]
