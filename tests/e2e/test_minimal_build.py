"""The program with every optional part left out, as `make minimal` builds it."""

import subprocess

import pytest

from tests.support.columns import column_file
from tests.support.program import ROOT, diff, run

MINIMAL = ROOT / "build-minimal" / "cutover"
pytestmark = pytest.mark.slow


def test_it_links_no_driver():
    dynamic = subprocess.check_output(["readelf", "--dynamic", MINIMAL], text=True)
    assert "libcrypto" in dynamic
    assert not [name for name in ("libpq", "mariadb", "sqlite", "odbc", "kafka") if name in dynamic]


def test_it_compares_files(write):
    files = write("a.csv", column_file("ab")), write("b.csv", column_file("ac"))
    assert diff(*files, "--key", "id", program=MINIMAL).counts == {"changed": 1}


@pytest.mark.parametrize(
    ("endpoint", "part"),
    [
        ("postgresql://127.0.0.1/shop", "POSTGRES"),
        ("mysql://127.0.0.1/shop", "MYSQL"),
        ("oracle://127.0.0.1/shop", "ODBC"),
        ("odbc:DSN=shop", "ODBC"),
        ("sqlite:shop.db", "SQLITE"),
        ("bigquery://project/shop", "BIGQUERY"),
    ],
)
def test_an_absent_engine_is_refused_with_its_option(endpoint, part, write):
    outcome = run("diff", endpoint, write("a.csv", column_file("a")), program=MINIMAL)
    assert outcome.code == 2 and f"-DCUTOVER_WITH_{part}=ON" in outcome.err


def test_parquet_is_refused_with_its_option(write):
    outcome = run("diff", write("a.parquet", ""), write("b.csv", column_file("a")), program=MINIMAL)
    assert outcome.code == 2 and "-DCUTOVER_WITH_PARQUET=ON" in outcome.err
