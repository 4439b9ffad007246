"""The installed program and the package."""

import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.program import RELEASE, run


@pytest.mark.slow
def test_the_installed_program_and_the_package_run_outside_the_checkout(tmp_path):
    build, quietly = RELEASE.parent, {"check": True, "capture_output": True}
    subprocess.run(["cmake", "--install", build, "--prefix", tmp_path / "installed"], **quietly)
    subprocess.run(["cpack", "--config", build / "CPackConfig.cmake", "-B", tmp_path], **quietly)
    (package,) = tmp_path.glob("*.deb")
    subprocess.run(["dpkg-deb", "--extract", package, tmp_path / "unpacked"], **quietly)
    assert (
        b"libpq5" in subprocess.run(["dpkg-deb", "--field", package, "Depends"], **quietly).stdout
    )
    files = [tmp_path / name for name in ("a.parquet", "b.parquet")]
    for file in files:
        pq.write_table(pa.table({"v": [1]}), file)
    for prefix in (tmp_path / "installed", tmp_path / "unpacked/usr"):
        assert run("demo", program=prefix / "bin/cutover", cwd="/").code == 0
        assert run("diff", *files, program=prefix / "bin/cutover").code == 0
        plugin = subprocess.run(["ldd", prefix / "lib/cutover/cutover-parquet.so"], **quietly)
        assert b"/pyarrow/" not in plugin.stdout
        assert (prefix / "share/man/man1/cutover.1").stat().st_size
        assert (prefix / "share/bash-completion/completions/cutover").stat().st_size
