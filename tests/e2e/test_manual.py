"""Runs the examples of the README and the general pages, and follows every page's links.

The pages of single engines and commands are run by the tests of those."""

import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.engines.postgres import postgres_program
from tests.support.program import BUILD, ROOT, environment, run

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


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_the_examples_run(shops, page):
    desk, old, new = shops
    text = (ROOT / page).read_text()
    text = text.replace("postgresql://old/shop", old.url).replace("postgresql://new/shop", new.url)
    script = "set -eo pipefail\n"
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "yaml":
            (desk / block.split()[1]).write_text(block)
        elif language == "sql":
            old.execute(block.replace("checker", f"checker_{old.name}"))
        elif language == "sh" and not block.startswith("make "):
            script += block.replace("# exits 1", "&& exit 3 || [ $? = 1 ]")
    assert "cutover " in script
    path = f"{BUILD}:{Path(postgres_program('psql')).parent}:/usr/bin:/bin"
    settings = environment({"PATH": path, "OLD_PASSWORD": "not asked for"})
    done = subprocess.run(
        ["bash", "-xc", script], cwd=desk, env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in EVERY_PAGE:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, link)
    readme = EVERY_PAGE[0].read_text()
    assert [page.name for page in EVERY_PAGE[1:] if f"(docs/{page.name})" not in readme] == []
