"""Google's own BigQuery, in the project that CUTOVER_TEST_BIGQUERY names."""

import itertools
import json
import os
import subprocess
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path

from tests.support.servers import wait_until

REAL_PROJECT = os.environ.get("CUTOVER_TEST_BIGQUERY")
TOKEN_SECONDS = 600


class RealBigQuery:
    """It has the members of BigQueryEmulator, and signs in with the default credentials."""

    url = "https://bigquery.googleapis.com"
    storage_url = "https://bigquerystorage.googleapis.com"

    def __init__(self):
        run = uuid.uuid4().hex[:8]
        self.numbers = (f"_cutover_{run}_{number}" for number in itertools.count())
        self.env = {"CLOUDSDK_CONFIG": Path.home() / ".config/gcloud"} | {
            name: os.environ[name]
            for name in ("CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS")
            if name in os.environ
        }
        self.token, self.token_ends = "", 0

    def authorization(self):
        if time.monotonic() >= self.token_ends:
            command = ["gcloud", "auth", "application-default", "print-access-token"]
            self.token = subprocess.check_output(command, text=True).strip()
            self.token_ends = time.monotonic() + TOKEN_SECONDS
        return {"Authorization": f"Bearer {self.token}"}

    def call(self, method, path, body=None, kind="application/json", service="bigquery"):
        url = f"{self.url}/{service}/v2/projects/{REAL_PROJECT}/{path}"
        headers = self.authorization() | {"Content-Type": kind}
        try:
            request = urllib.request.Request(url, body, headers, method=method)
            with urllib.request.urlopen(request) as reply:
                return json.loads(reply.read() or "{}")
        except urllib.error.HTTPError as refusal:
            raise AssertionError(refusal.read().decode()) from None

    def get(self, path):
        return self.call("GET", path)

    def finished(self, job):
        path = "jobs/{jobId}?location={location}".format(**job["jobReference"])
        wait_until(lambda: self.get(path)["status"]["state"] == "DONE", path, 600)
        return self.get(path)

    def post(self, path, body):
        reply = self.call("POST", path, json.dumps(body).encode())
        if path == "queries" and not reply["jobComplete"]:
            job = self.finished(reply)["jobReference"]
            return self.get("queries/{jobId}?location={location}".format(**job))
        return self.finished(reply) if path == "jobs" else reply

    def insert(self, table, rows, spell):
        """By a load job: streamed rows could be neither changed nor read as of a time."""
        load = {"destinationTable": table, "sourceFormat": "NEWLINE_DELIMITED_JSON"}
        lines = "\n".join(json.dumps(row, default=spell) for row in rows)
        boundary = uuid.uuid4().hex
        parts = {"json": json.dumps({"configuration": {"load": load}}), "octet-stream": lines}
        body = "".join(
            f"--{boundary}\r\nContent-Type: application/{kind}\r\n\r\n{text}\r\n"
            for kind, text in parts.items()
        )
        job = self.call(
            "POST",
            "jobs?uploadType=multipart",
            f"{body}--{boundary}--\r\n".encode(),
            f"multipart/related; boundary={boundary}",
            "upload/bigquery",
        )
        status = self.finished(job)["status"]
        assert status == {"state": "DONE"}, status

    def drop(self, dataset):
        self.call("DELETE", f"datasets/{dataset}?deleteContents=true")

    def close(self):
        pass
