"""Every Python environment is locked whole, and every program from conda-forge is pinned."""

import re
import shutil
import subprocess
import zipfile

import pytest

from tests.support.environments import python_bin
from tests.support.program import ROOT

WANTED = sorted((ROOT / "requirements").glob("*.in"))


def pins(path):
    """Fails on any line but NAME==VERSION, so on a range and on a registry's address."""
    found = set()
    for line in path.read_text().splitlines():
        pin = re.fullmatch(r"([\w.-]+)(?:\[[\w,]+\])?==([\w.]+)(?: ; [^/]+)?", line)
        assert pin, f"{path.name} does not pin: {line}"
        found.add(pin.groups())
    return found


@pytest.mark.parametrize("wanted", WANTED, ids=lambda path: path.stem)
def test_a_lock_has_the_versions_that_are_asked_for(wanted):
    assert pins(wanted) <= pins(wanted.with_suffix(".txt")), "run scripts/lock"


def test_a_lock_that_lacks_a_dependency_is_refused(tmp_path):
    wheel = tmp_path / "top-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        metadata = "Metadata-Version: 2.1\nName: top\nVersion: 1\nRequires-Dist: unpinned\n"
        archive.writestr("top-1.dist-info/METADATA", metadata)
        archive.writestr("top-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("top-1.dist-info/RECORD", "")
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copytree(ROOT / "requirements", tmp_path / "requirements")
    (tmp_path / "build-uv").symlink_to(python_bin("uv").parent)
    (tmp_path / "requirements" / "partial.txt").write_text(f"--no-index\ntop @ {wheel.as_uri()}\n")
    command = [tmp_path / "scripts" / "python-env", "partial"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "requires `unpinned`" in done.stderr) == (1, True), done.stderr
    assert not (tmp_path / "build-partial" / "installed.txt").exists()


def test_every_conda_package_is_pinned():
    _, *lines = (ROOT / "scripts" / "conda-packages.txt").read_text().splitlines()
    assert lines
    assert [line for line in lines if not re.fullmatch(r"[\w-]+( [\w.-]+==[\w.]+)+", line)] == []


def test_a_missing_micromamba_is_named(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for tool in "dirname", "sed", "realpath", "flock", "cat":
        (tmp_path / tool).symlink_to(shutil.which(tool))
    command = [tmp_path / "scripts" / "conda-env", "minio"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert (done.returncode, "Install micromamba" in done.stderr) == (1, True), done.stderr
