"""PostgreSQL gets rows that seem new by COPY, which must do what the staged statements would."""

import pytest

from tests.e2e.apply.test_users_tables import define

ROWS = [(1, "tab\there"), (2, "\\N"), (3, None), (4, "\\.\nnext")]


def send(topics, op, rows):
    for key, text in rows:
        topics.change(op, {"id": key, "v": text})


def test_new_rows_need_no_staging_table(topics, postgres):
    role = f"loader_{postgres.name}"
    define(
        postgres,
        "CREATE TABLE items (own int DEFAULT 7, v text, id int GENERATED ALWAYS AS IDENTITY "
        "PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)",
        f"CREATE ROLE {role}",
        f"GRANT ALL ON SCHEMA public TO {role}",
        f"GRANT ALL ON items TO {role}",
        f"REVOKE TEMPORARY ON DATABASE {postgres.name} FROM PUBLIC",
    )
    send(topics, "r", ROWS)
    topics.apply(postgres, env={"PGOPTIONS": f"-c role={role}"})
    found = postgres.execute("SELECT id, v, own, twice FROM items ORDER BY id")
    assert found == [(key, text, 7, key * 2) for key, text in ROWS]


@pytest.mark.parametrize(
    "table",
    [
        "(id int PRIMARY KEY, v text)",
        "(id int, v text)",
        "(id int PRIMARY KEY DEFERRABLE, v text)",
        "(id int, v text, own serial PRIMARY KEY)",
        "(id int, v text, own serial, PRIMARY KEY (id, own))",
        "(id int PRIMARY KEY, v text) PARTITION BY HASH (id); "
        "CREATE TABLE part PARTITION OF items FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
    ],
)
def test_an_insert_meets_a_row_that_is_there(topics, postgres, table):
    define(postgres, f"CREATE TABLE items {table}", "INSERT INTO items VALUES (4, 'old')")
    send(topics, "c", ROWS)
    topics.apply(postgres)
    assert postgres.execute("SELECT id, v FROM items ORDER BY id") == ROWS


def test_a_rule_that_is_always_enabled_is_obeyed(topics, postgres):
    define(
        postgres,
        "CREATE TABLE items (id int PRIMARY KEY, v text)",
        "CREATE TABLE other (id int, v text)",
        "CREATE RULE r AS ON INSERT TO items DO INSTEAD INSERT INTO other VALUES (new.id, new.v)",
        "ALTER TABLE items ENABLE ALWAYS RULE r",
    )
    send(topics, "r", ROWS)
    topics.apply(postgres)
    assert postgres.execute("SELECT id, v FROM other ORDER BY id") == ROWS


@pytest.mark.parametrize("constraint", ["PRIMARY KEY", ""])
def test_an_update_of_a_missing_row_inserts_it(topics, postgres, constraint):
    """With no constraint, one key's two rows make the UPDATE's count that of the batch."""
    define(
        postgres,
        f"CREATE TABLE items (id int {constraint}, v text)",
        "INSERT INTO items VALUES (1, 'old'), (1, 'old') ON CONFLICT DO NOTHING",
    )
    send(topics, "u", ROWS[:2])
    topics.apply(postgres)
    assert postgres.execute("SELECT DISTINCT id, v FROM items ORDER BY id") == ROWS[:2]
