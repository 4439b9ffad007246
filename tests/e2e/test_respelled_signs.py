"""Names in which an engine that forbids a sign has an underscore for it."""

import pytest

from tests.support.program import diff


@pytest.mark.parametrize(
    ("source", "target", "result"),
    [
        ("SAL$,EMP#NO,Preis €", "sal_,EMP_NO,Preis _", "PASS"),
        ("A#B$,SAL$,SAL", "A#B_,SAL_,SAL", "PASS"),
        ("a+,b,c", "a-,b,c", "FAIL"),
        ("a$,b,c", "a,b,c", "FAIL"),
    ],
)
def test_columns_pair(write, source, target, result):
    sides = write("a.csv", f"id,{source}\n1,2,3,4\n"), write("b.csv", f"id,{target}\n1,2,3,4\n")
    assert diff(*sides, "--key", "id").result == result


def test_two_columns_that_could_both_be_meant_stay_unpaired(write):
    sides = write("a.csv", "id,a$b,a#b\n1,2,2\n"), write("b.csv", "id,a_b\n1,2\n")
    outcome = diff(*sides, "--key", "id")
    assert (outcome.result, outcome.table["compared_columns"]) == ("FAIL", ["id"])


def test_tables_pair(new_database):
    source, target = new_database("sqlite"), new_database("sqlite")
    source.create("ORDERS$HIST", {"SAL$": "integer"}, [[1]], key=["SAL$"])
    target.create("ORDERS_HIST", {"SAL_": "integer"}, [[2]], key=["SAL_"])
    assert diff(source, target).counts == {"missing": 1, "extra": 1}
