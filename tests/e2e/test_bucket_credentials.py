"""Each place where a cloud's credentials are found. The scripted store is every endpoint."""

import json
import re
from contextlib import closing
from urllib.parse import parse_qsl

import pytest

from tests.support.buckets import Minio
from tests.support.program import diff
from tests.support.scripted_store import Reply, ScriptedStore
from tests.support.servers import free_port

TEXT = "id\n1\n"
ROLE = "arn:aws:iam::123456789012:role/reader"
ROLES = "/latest/meta-data/iam/security-credentials/"


def keys(key_id, expiry="2999-01-01T00:00:00Z", token="Token"):
    secrets = {"SecretAccessKey": "canary-secret", token: f"canary-{key_id}"}
    return {"AccessKeyId": key_id, "Expiration": expiry} | secrets


def replying(value):
    body = value if isinstance(value, str) else json.dumps(value)
    return lambda *_: Reply(200, body.encode())


@pytest.fixture
def sign_in(write, tmp_path):
    """Compares the object with its copy, and checks that no secret was shown."""

    def compare(url, env, **files):
        (tmp_path / ".aws").mkdir(exist_ok=True)
        for name, text in files.items():
            write(f".aws/{name}", text)
        outcome = diff(url, write("t.csv", TEXT), env={"HOME": tmp_path} | env)
        assert "canary" not in outcome.out + outcome.err + str(outcome.evidence)
        return outcome

    return compare


@pytest.fixture
def minio(servers):
    server = servers.get(Minio)
    bucket = server.new_bucket()
    return server, bucket, bucket.put("t.csv", TEXT)


@pytest.fixture
def store(request):
    with closing(ScriptedStore(getattr(request, "param", "s3"))) as server:
        server.object = server.put("t.csv", TEXT)
        yield server


def signers(store):
    """The key and the region of each request for the object."""
    requests = [request for request in store.requests if request.key]
    scopes = [request.headers.get("Authorization", "") for request in requests]
    return [(re.findall(r"=(\w+)/\d+/([\w-]+)/s3/", scope) or [None])[0] for scope in scopes]


def refusal(outcome):
    assert outcome.code == 2, outcome.out
    return outcome.err


def test_a_wrong_key_and_none(minio, sign_in):
    server, bucket, url = minio
    wrong = server.env | {"AWS_SECRET_ACCESS_KEY": "canary-wrong"}
    assert "SignatureDoesNotMatch" in refusal(sign_in(url, wrong))
    assert "no AWS credentials were found" in refusal(sign_in(url, server.anonymous))
    server.allow(bucket.name, "s3:GetObject")
    assert sign_in(url, server.anonymous).result == "PASS"


@pytest.mark.parametrize("profile", ["default", "role", "program", "service"])
def test_profiles(minio, sign_in, write, profile):
    server, _, url = minio
    endpoint = server.anonymous["AWS_ENDPOINT_URL"]
    given = {"Version": 1, "AccessKeyId": server.key_id, "SecretAccessKey": server.secret}
    program = f"credential_process = cat '{write('keys.json', json.dumps(given))}'"
    config = f"""# comment
[default]
aws_secret_access_key = overruled
endpoint_url = {endpoint}/
[profile role]
role_arn = {ROLE}
source_profile = program
region = {server.region}
endpoint_url = {endpoint}
[profile program]
{program}
endpoint_url = {endpoint}
[profile service]
{program}
services = own
[services own]
s3 =
  endpoint_url = {endpoint}
"""
    credentials = f"[default]\r\nAWS_ACCESS_KEY_ID={server.key_id}\r\n"
    credentials += f"aws_secret_access_key = {server.secret}\r\n"
    # Whatever a fault may read into the files, no request leaves this machine.
    env = {"AWS_PROFILE": profile, "https_proxy": f"http://127.0.0.1:{free_port()}"}
    assert sign_in(url, env, config=config, credentials=credentials).result == "PASS"


@pytest.mark.parametrize(
    ("env", "config", "cause"),
    [
        ({"AWS_PROFILE": "absent"}, "", "no AWS profile 'absent'"),
        ({"AWS_SECRET_ACCESS_KEY": "canary"}, "", "set both"),
        ({"AWS_REGION": "a/b"}, "", "not an AWS region"),
        ({}, "sso_account_id = 1", "export-credentials"),
        ({}, f"role_arn = {ROLE}\nsource_profile = default", "its own source_profile"),
        ({}, f"role_arn = {ROLE}", "no keys to assume"),
        ({}, "credential_process = echo canary; echo canary >&2; false", "failed"),
        ({}, "credential_process = echo canary", "gave no AWS keys"),
    ],
)
def test_broken_settings_send_nothing(store, sign_in, env, config, cause):
    assert cause in refusal(sign_in(store.object, store.env | env, config=f"[default]\n{config}"))
    assert not store.requests


@pytest.mark.parametrize(
    "url",
    [
        "s3://id:can/canary@b/t.csv",
        "s3://b/t.csv?s3_access_key_id=id&s3_secret_access_key=canary",
        "gs://b/t.csv?X-Goog-Signature=canary",
    ],
    ids=["user part", "setting", "signed"],
)
def test_keys_in_the_url_are_refused_and_not_shown(store, sign_in, url):
    assert "in the environment" in refusal(sign_in(url, store.env))
    assert not store.requests


def test_web_identity(store, sign_in, write):
    given = keys("web", token="SessionToken")
    inner = "".join(f"<{name}>{text}</{name}>" for name, text in given.items())
    result = "AssumeRoleWithWebIdentityResult"
    store.scripts["/"] = replying(f"<R><{result}><Credentials>{inner}</Credentials></{result}></R>")
    env = {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": write("jwt", "canary.jwt\n")}
    assert sign_in(store.object, store.env | env).result == "PASS"
    (request,) = store.seen("/")
    form = dict(parse_qsl(request.body.decode()))
    assert (form["RoleArn"], form["WebIdentityToken"]) == (ROLE, "canary.jwt")
    assert store.seen("get")[0].headers["x-amz-security-token"] == "canary-web"
    store.scripts["/"] = lambda *_: store.refusal(400, "InvalidIdentityToken canary.jwt")
    assert "InvalidIdentityToken" in refusal(sign_in(store.object, store.env | env))


def test_a_container_whose_keys_expire(store, sign_in, write):
    issued = [keys("old", "2001-01-01T00:00:00.5+01:00"), keys("revoked"), keys("new")]
    store.scripts["/keys"] = lambda _, number, __: replying(issued[number - 1])()

    def check(request, _, serve):
        is_revoked = request.headers["x-amz-security-token"] == "canary-revoked"
        return store.refusal(400, "ExpiredToken") if is_revoked else serve()

    store.scripts |= {"stat": check, "get": check}
    env = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{store.address}/keys"}
    env["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = write("token", "canary-pod")
    assert sign_in(store.object, store.env | env).result == "PASS"
    assert [request.headers["Authorization"] for request in store.seen("/keys")] == 3 * [
        "canary-pod"
    ]
    assert signers(store)[-1] == ("new", "us-east-1")


@pytest.mark.parametrize("token", ["canary-session", None], ids=["v2", "v1"])
def test_an_instance(store, sign_in, token):
    store.scripts = {ROLES: replying("reader"), ROLES + "reader": replying(keys("instance"))}
    if token:
        store.scripts["/latest/api/token"] = replying(token)
    env = store.env | {"AWS_EC2_METADATA_SERVICE_ENDPOINT": store.address}
    assert sign_in(store.object, env).result == "PASS"
    assert set(signers(store)) == {None}
    assert not store.seen("/latest/api/token")
    assert sign_in(store.object, env | {"AWS_EC2_METADATA_DISABLED": ""}).result == "PASS"
    assert signers(store)[-1] == ("instance", "us-east-1")
    assert store.seen(ROLES + "reader")[0].headers["X-aws-ec2-metadata-token"] == token


@pytest.mark.parametrize("store", ["s3", "gs"], indirect=True)
def test_a_public_object_needs_no_metadata_server(store, sign_in):
    host = f"127.0.0.1:{free_port()}"
    env = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://{host}", "GCE_METADATA_HOST": host}
    env |= {"AWS_EC2_METADATA_DISABLED": "", "NO_GCE_CHECK": ""}
    assert sign_in(store.object, store.env | env).result == "PASS"
    assert not any(request.headers["Authorization"] for request in store.requests)


@pytest.mark.parametrize("store", ["gs"], indirect=True)
def test_googles_credentials_are_sent(store, sign_in):
    path = "/computeMetadata/v1/instance/service-accounts/default/token"
    store.scripts[path] = replying({"access_token": "canary-token", "expires_in": 3600})
    env = {"GCE_METADATA_HOST": store.address.removeprefix("http://"), "NO_GCE_CHECK": ""}
    assert sign_in(store.object, store.env | env).result == "PASS"
    assert store.seen("get")[0].headers["Authorization"] == "Bearer canary-token"


def test_a_redirect_changes_only_the_region(store, sign_in):
    def redirect(request, _, serve):
        headers = {"x-amz-bucket-region": "eu-north-1", "Location": f"{store.address}/other"}
        is_right = "/eu-north-1/" in request.headers["Authorization"]
        return serve() if is_right else store.refusal(301, "PermanentRedirect", **headers)

    store.scripts["stat"] = redirect
    env = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "canary", "AWS_REGION": "us-west-2"}
    assert sign_in(store.object, store.env | env).result == "PASS"
    first, *others = signers(store)
    assert (first, set(others)) == (("id", "us-west-2"), {("id", "eu-north-1")})
    assert not store.seen("/other")
