"""Names that BigQuery does not allow. The emulator allows all, so the tables' schemas are read."""

import pytest

from tests.e2e.apply.topics import read_table
from tests.support.program import diff

pytestmark = pytest.mark.slow
FIELDS = {"ID$": "int32", "EMP#": "string", "Preis (€)": "string", "_partition_no": "int32"}


@pytest.fixture
def bigquery(new_database):
    return new_database("bigquery")


def column_names(bigquery, table):
    resource = bigquery.server.get(f"datasets/{bigquery.name}/tables/{table}")
    return [field["name"] for field in resource["schema"]["fields"]]


def test_forbidden_signs_become_underscores_and_diff_pairs_them(topics, bigquery, sqlite):
    def change(op, *cells, fields=FIELDS):
        row, source = dict(zip(fields, cells, strict=True)), topics.source("PAY$HIST")
        topics.change(op, row, fields, ["ID$"], source=source, topic="shop.public.PAY_HIST")

    change("c", 1, "a", "x", 7)
    change("c", 2, "b", "y", 8)
    topics.apply(bigquery)
    change("d", 1, "a", "x", 7)
    change("u", 2, "c", "z", 9, "new", fields=FIELDS | {"SAL$": "string"})
    topics.apply(bigquery)
    names = ["ID_", "EMP#", "Preis ___", "__partition_no", "SAL_"]
    assert column_names(bigquery, "PAY_HIST") == names
    assert len(read_table(bigquery, "PAY_HIST")[1]) == 1

    kinds = {name: "integer" if kind == "int32" else "text" for name, kind in FIELDS.items()}
    sqlite.create("PAY$HIST", kinds | {"SAL$": "text"}, [[2, "c", "z", 9, "new"]], ["ID$"])
    outcome = diff(sqlite, bigquery, "--table", "PAY$HIST=PAY_HIST", "--key", "ID$")
    assert (outcome.result, len(outcome.table["compared_columns"])) == ("PASS", 5), outcome.out


def test_a_table_that_another_loader_made_is_kept_to(topics, bigquery):
    bigquery.create("items", {"id_": "integer", "emp_no": "text"}, [])
    topics.change("c", {"ID$": 1, "EMP#NO": "a"}, {"ID$": "int32", "EMP#NO": "string"}, key=())
    topics.apply(bigquery, "--key", "items=ID$")
    assert column_names(bigquery, "items") == ["id_", "emp_no"]
    topics.assert_rows(bigquery, [(1, "a")], columns=("id_", "emp_no"))


@pytest.mark.parametrize("is_new", [True, False])
def test_two_fields_never_share_a_column(topics, bigquery, is_new):
    fields = {"id": "int32", "a_b": "string"}
    if not is_new:
        topics.change("c", {"id": 1, "a_b": "x"}, fields)
    topics.change("c", {"id": 2, "a_b": "y", "a$b": "z"}, fields | {"a$b": "string"})
    assert "would both go to the column a_b" in topics.apply(bigquery, code=2).err
