"""Forms of a file that cannot pass, and must name their cause."""

import unicodedata

import pytest

from tests.support.program import diff, run
from tests.support.repair import repair, select

HEADER = "id,name,amount\n"
ROWS = '1,Zoë,12.50\n2,"Lee, Ann",7.25\n'
FORMS = {
    "fence": (f"```csv\n{HEADER}{ROWS}```\n", "INCONCLUSIVE", "Markdown code fence"),
    "two headers": (f"Who,,Sums\n{HEADER}{ROWS}", "INCONCLUSIVE", "header has two rows"),
    "spaced quote": (HEADER + ROWS.replace(',"', ', "'), "INCONCLUSIVE", "space comes before"),
    "currency": (HEADER + ROWS.replace("7.25", "7.25 €"), "INCONCLUSIVE", "currency signs"),
    "totals": (f"{HEADER}{ROWS}Total:,,19.75\n", "FAIL", "a row of totals"),
    "units": (f"{HEADER},,kg\n{ROWS}", "FAIL", "a row of units"),
    "sign as unit": (f"{HEADER},,$\n{ROWS}", "FAIL", "a row of units"),
    "spaces": (HEADER + ROWS.replace("Zoë", " Zoë "), "FAIL", "white space"),
    "NFD": (HEADER + unicodedata.normalize("NFD", ROWS), "FAIL", "Unicode"),
}


@pytest.fixture
def table(new_database):
    database = new_database("sqlite")
    columns = {"id": "integer", "name": "text", "amount": "float"}
    database.create("t", columns, [(1, "Zoë", 12.5), (2, "Lee, Ann", 7.25)], ["id"])
    return database


@pytest.mark.parametrize("form", FORMS)
def test_a_form_names_its_cause(table, write, form):
    text, result, cause = FORMS[form]
    for source, *flags in (write("a.csv", HEADER + ROWS), "--key", "id"), (table, "--table", "t"):
        outcome = diff(source, write("b.csv", text), *flags)
        assert (outcome.result, cause in " ".join(outcome.out.split())) == (result, True), (
            outcome.out
        )


def test_full_width_digits(table, write):
    wide = write("b.csv", HEADER + ROWS.replace("7", "\uff17"))
    assert "full-width digits" in diff(table, wide, "--table", "t").table["reason"]


def test_an_ordinary_row_gets_no_such_finding(table, write):
    outcome = diff(table, write("b.csv", f"{HEADER}{ROWS}3,Bob,\n"), "--table", "t")
    assert (outcome.counts, outcome.finding("totals_row") + outcome.finding("units_row")) == (
        {"extra": 1},
        "",
    )


@pytest.mark.parametrize(
    ("rows", "value"),
    [
        ("1\ta\n2\t\n", ""),
        ("1\t\n", ""),
        ('1\ta\n2\t"q"\n', '"q"'),
        ("1\tNULL\n", "NULL"),
    ],
    ids=["inserted", "updated", "quoted", "word"],
)
def test_an_export_with_no_backslash_is_no_source_of_a_repair(
    new_database, write, tmp_path, rows, value
):
    target, script = new_database("sqlite"), tmp_path / "repair.sql"
    target.create("t", {"id": "integer", "v": "text"}, [(1, "a")], ["id"])
    export = write("t.txt", "id\tv\n" + rows)
    assert diff(export, target, "--table", "t").result == "FAIL"
    unnamed = diff(export, target, "--table", "t", "--repair", script)
    assert "--source-file-format" in unnamed.table["reason"]
    assert not script.exists() or not {"INSERT", "UPDATE"} & set(script.read_text().split())
    repair(export, target, script, "--table", "t", "--source-file-format", "pg-text")
    assert ("text", value) in select(target, "SELECT typeof(v), v FROM t")


def test_a_tsv_with_one_reading_is_repaired(new_database, write, tmp_path):
    target = new_database("sqlite")
    target.create("t", {"id": "integer", "v": "text", "n": "integer"}, [], ["id"])
    repair(write("t.tsv", "id\tv\tn\n1\ta\t\n"), target, tmp_path / "repair.sql", "--table", "t")
    assert list(select(target, "SELECT * FROM t")) == [("1", "a", "NULL")]


def test_a_saved_connection_names_its_format(write, tmp_path):
    def cutover(command):
        return run(*command.split(), env={"PSO_DV_CONN_HOME": tmp_path / "saved"}, cwd=tmp_path)

    write("a.csv", 'id,v\n1,C:\\dir\n2,""\n3,\n')
    write("b.txt", "id\tv\n1\tC:\\\\dir\n2\t\n3\t\\N\n")
    add = "connections add FileSystem --table-name t --file-type csv -c"
    assert cutover(f"{add} a --file-path a.csv").code == 0
    assert cutover(f"{add} b --file-path b.txt").code == 0
    rows = "validate row -sc a -tc b -tbls t -pk id --hash v -fmt csv"
    unnamed = cutover(rows)
    assert "connection with --file-format" in unnamed.out + unnamed.err
    assert "a file format is" in cutover(f"{add} b --file-path b.txt --file-format copy").err
    assert cutover(f"{add} b --file-path b.txt --file-format pg-text").code == 0
    assert cutover(rows).out.count(",success,") == 3
    counts = cutover("validate column -sc a -tc b -tbls t --count v -fmt csv").out
    assert (counts.count(",success,"), counts.count(",fail,")) == (2, 0)
    assert cutover("diff a b --key id").code == 0
