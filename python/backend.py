"""The build backend for `pip install` of a clone. Its wheel uses this machine's libraries."""

import base64
import hashlib
import platform
import re
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build-pip"
TAG = f"py3-none-linux_{platform.machine()}"


def setting(file: str, pattern: str) -> str:
    return str(re.findall(pattern, (ROOT / file).read_text())[0])


VERSION = setting("CMakeLists.txt", r"project\(cutover VERSION (\S+)")
NAME = f"cutover-{VERSION}"
SUMMARY = setting("CMakeLists.txt", r'DESCRIPTION "(.+)"')
ARROW_VERSION = setting("cmake/arrow.cmake", r"arrow_version ([0-9.]+)")
METADATA = f"""\
Metadata-Version: 2.1
Name: cutover
Version: {VERSION}
Summary: {SUMMARY}
License: Apache-2.0
Requires-Python: >=3.8
Provides-Extra: parquet
Requires-Dist: pyarrow=={ARROW_VERSION}; extra == "parquet"
"""
WHEEL = f"Wheel-Version: 1.0\nGenerator: cutover\nRoot-Is-Purelib: false\nTag: {TAG}\n"
ENTRY_POINTS = "[console_scripts]\ncutover = cutover:main\ndata-validation = cutover:main\n"


def compile_into(prefix: Path) -> None:
    configure = ["cmake", "-S", str(ROOT), "-B", str(BUILD), "-G", "Ninja", "--log-level=WARNING"]
    configure.append("-DCUTOVER_ARROW_RUNPATH=$ORIGIN/../../../pyarrow")
    if not shutil.which("cmake") or subprocess.run(configure).returncode != 0:
        raise SystemExit("cutover cannot be built here. Run `scripts/install-packages build`.")
    subprocess.run(["cmake", "--build", BUILD], check=True)
    install = ["cmake", "--install", str(BUILD), "--strip", "--prefix", str(prefix)]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)


def stage(folder: Path) -> None:
    """Fills the folder with the files of the wheel."""
    package, info = folder / "cutover", folder / f"{NAME}.dist-info"
    compile_into(package)
    (package / "bin/data-validation").unlink()
    shutil.copy(ROOT / "python/launcher.py", package / "__init__.py")
    shutil.move(package / "share", folder / f"{NAME}.data/data/share")
    (info / "licenses").mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", info / "licenses")
    (info / "METADATA").write_text(METADATA)
    (info / "WHEEL").write_text(WHEEL)
    (info / "entry_points.txt").write_text(ENTRY_POINTS)


def pack(folder: Path, destination: Path) -> Path:
    wheel, record = destination / f"{NAME}-{TAG}.whl", f"{NAME}.dist-info/RECORD"
    lines = []
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            name, content = path.relative_to(folder), path.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            lines.append(f"{name},sha256={digest.decode()},{len(content)}\n")
            archive.write(path, name)
        archive.writestr(record, "".join(lines) + f"{record},,\n")
    return wheel


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        stage(Path(folder))
        return pack(Path(folder), Path(wheel_directory)).name
