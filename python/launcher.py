"""Starts the program of this wheel, and tells its libraries where their files are."""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
SYSTEM_AUTHORITIES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # RHEL, Fedora, Amazon Linux
    "/etc/ssl/ca-bundle.pem",  # SUSE
)
# The first path that exists is used. A wheel built for one machine bundles none of these.
PATHS = {
    "SSL_CERT_FILE": (*SYSTEM_AUTHORITIES, f"{HERE}/share/authorities.pem"),
    "CUTOVER_EXTRA_TZDIR": (f"{HERE}/share/zoneinfo",),
    "MARIADB_PLUGIN_DIR": (f"{HERE}/lib/mariadb",),
    "SASL_PATH": (f"{HERE}/lib/sasl2",),
}


def main() -> None:
    for variable, paths in PATHS.items():
        found = next(filter(os.path.exists, paths), None)
        if found and not os.environ.get(variable):
            os.environ[variable] = found
    # The program reads its first argument to see whether it was called as data-validation.
    os.execv(f"{HERE}/bin/cutover", sys.argv)
