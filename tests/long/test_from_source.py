"""Building the committed source, as a new user does."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.debian import DebianRoot, as_root
from tests.support.program import ROOT, run

# What leads this machine to its package registries.
NETWORK_FILES = ["/etc/hosts", "/etc/resolv.conf", "/usr/local/share/ca-certificates"]
NETWORK_VARIABLES = ["http_proxy", "https_proxy", "no_proxy", "PIP_INDEX_URL", "PIP_CERT"]


@pytest.fixture(scope="module")
def root():
    """With a clone in /work, and make and micromamba, which the README's commands take as given."""
    root = DebianRoot()
    try:
        subprocess.run(["git", "clone", "--quiet", ROOT, root.work], check=True)
        files = filter(os.path.exists, NETWORK_FILES)
        as_root("cp", "--recursive", "--dereference", "--parents", *files, root.path)
        as_root("cp", shutil.which("micromamba"), root.path / "usr/local/bin")
        online(root, "update-ca-certificates; apt-get update; apt-get install --yes make")
        yield root
    finally:
        root.close()


def online(root, script):
    settings = {name: os.environ[name] for name in NETWORK_VARIABLES if name in os.environ}
    return root.run(script, settings)


def test_make_demo_and_the_deb_in_a_bare_debian(root):
    assert "FAIL" in online(root, "make demo").out
    online(root, "make deb; apt-get install --yes ./build/cutover_*.deb")
    assert "FAIL" in root.run("cd /; /usr/bin/cutover demo").out
    root.run("/usr/bin/data-validation connections list; test -f /usr/lib/cutover/*-parquet.so")


def test_make_test_in_a_bare_debian(root):
    assert " passed" in online(root, "make test").out


def test_pip_installs_a_clone(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", f"git+{ROOT.as_uri()}"], check=True)
    assert run("demo", program=tmp_path / "bin/cutover", cwd="/").code == 0
    assert run("connections", "list", program=tmp_path / "bin/data-validation").code == 0
