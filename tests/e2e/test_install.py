"""The installed program and the package."""

import os
import platform
import re
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.program import RELEASE, ROOT, run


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


@pytest.mark.slow
def test_a_wheel_of_arrow_with_another_hash_is_not_used_and_the_build_goes_on(tmp_path):
    version = re.search(r"pyarrow==(.+)", (ROOT / "requirements/venv.in").read_text())[1]
    name = f"pyarrow-{version}-cp311-cp311-manylinux_2_28_{platform.machine()}.whl"
    (tmp_path / name).write_text("another wheel")
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja"]
    env = {"PATH": os.environ["PATH"], "CUTOVER_ARROW_CACHE": tmp_path}
    done = subprocess.run(command, env=env, check=True, capture_output=True, text=True)
    has_plugin = "plugin.cpp" in (tmp_path / "build/compile_commands.json").read_text()
    has_system_arrow = subprocess.run(["pkg-config", "parquet >= 25"], env=env).returncode == 0
    assert (has_plugin, "SHA-256" in done.stderr) == (has_system_arrow, not has_system_arrow)
