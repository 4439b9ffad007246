"""What tests need beyond their own environment. Each is installed from pins when first used."""

import subprocess
from pathlib import Path

from tests.support.program import ROOT


def python_bin(name: str) -> Path:
    """The bin folder of the Python environment that requirements/NAME.txt locks."""
    subprocess.run([ROOT / "scripts" / "python-env", name], check=True)
    return Path(ROOT, f"build-{name}", "bin")


def conda_bin(name: str) -> Path:
    """The bin folder of the programs that scripts/conda-packages.txt pins under that name."""
    subprocess.run([ROOT / "scripts" / "conda-env", name], check=True)
    return Path(ROOT, f"build-{name}", "bin")
