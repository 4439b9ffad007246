"""Object stores that others wrote: MinIO, which checks signatures, and a Cloud Storage emulator."""

import hashlib
import http.client
import itertools
import json
from contextlib import closing, suppress
from urllib.parse import quote

from google.auth.aws import AwsSecurityCredentials, RequestSigner

from tests.support.environments import conda_bin, python_bin
from tests.support.servers import Server


class Store(Server):
    numbers = itertools.count()

    def send(self, method, path, body=b"", headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            assert reply.status < 300, reply.read()

    def new_bucket(self):
        name = f"bucket-{next(self.numbers)}"
        self.create(name)
        return Bucket(self, name)


class Bucket:
    def __init__(self, store, name):
        self.store, self.name, self.env = store, name, store.env
        self.url = f"{store.scheme}://{name}"

    def put(self, key, content, encoding=None):
        data = content.encode() if isinstance(content, str) else content
        self.store.put(self.name, key, data, encoding)
        return f"{self.url}/{key}"


class Minio(Store):
    """Its region is not the default one, so a client must follow its redirect."""

    scheme, region = "s3", "eu-west-1"
    key_id, secret = "tester", "canary/secret+key"

    def __init__(self):
        super().__init__()
        self.anonymous = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}"}
        keys = {"AWS_ACCESS_KEY_ID": self.key_id, "AWS_SECRET_ACCESS_KEY": self.secret}
        self.env = self.anonymous | keys
        settings = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
        settings |= {"MINIO_ROOT_USER": self.key_id, "MINIO_ROOT_PASSWORD": self.secret}
        settings |= {"MINIO_SITE_REGION": self.region, "HOME": str(self.folder)}
        command = [conda_bin("minio") / "minio", "server", "--address", f"127.0.0.1:{self.port}"]
        self.launch([*command, self.folder / "data"], self.is_ready, env=settings)

    def is_ready(self):
        with suppress(OSError, AssertionError):
            self.send_signed("GET", "/")
            return True
        return False

    def send_signed(self, method, path, text=""):
        """Google's signer takes the service from the host's name, and a body only as text."""
        keys = AwsSecurityCredentials(self.key_id, self.secret)
        headers = {"x-amz-content-sha256": hashlib.sha256(text.encode()).hexdigest()}
        signer = RequestSigner(self.region)
        signed = signer.get_request_options(keys, f"https://s3{path}", method, text, headers)
        self.send(method, path, text, signed["headers"])

    def create(self, bucket):
        """Anyone may write, so that any bytes can be sent with no signature."""
        self.send_signed("PUT", f"/{bucket}")
        self.allow(bucket)

    def allow(self, bucket, *actions):
        resources = [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"]
        rule = {"Effect": "Allow", "Principal": "*", "Resource": resources}
        rule["Action"] = ["s3:PutObject", *actions]
        # The signer drops a parameter that has no value.
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
        self.send_signed("PUT", f"/{bucket}?policy=set", policy)

    def put(self, bucket, key, data, encoding):
        headers = {"Content-Encoding": encoding} if encoding else {}
        self.send("PUT", f"/{bucket}/{quote(key)}", data, headers)


class StorageEmulator(Store):
    scheme = "gs"

    def __init__(self):
        super().__init__()
        self.env = {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{self.port}"}
        program = python_bin("gcs") / "gcp-storage-emulator"
        self.launch([program, "start", "-H", "127.0.0.1", "--port", self.port, "--in-memory", "-q"])

    def create(self, bucket):
        body = json.dumps({"name": bucket})
        self.send("POST", "/storage/v1/b", body, {"Content-Type": "application/json"})

    def put(self, bucket, key, data, encoding):
        resource = json.dumps({"name": key, "contentEncoding": encoding})
        start = "--boundary\r\nContent-Type: application/{}\r\n\r\n"
        head = f"{start.format('json')}{resource}\r\n{start.format('octet-stream')}"
        path = f"/upload/storage/v1/b/{bucket}/o?uploadType=multipart"
        headers = {"Content-Type": "multipart/related; boundary=boundary"}
        self.send("POST", path, head.encode() + data + b"\r\n--boundary--", headers)


STORES = {"s3": Minio, "gs": StorageEmulator}
