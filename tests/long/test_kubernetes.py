"""The manual's kubectl commands, on a real API server and Job controller. There is no node, so
pods are admitted but never run."""

import json
import re
import signal
import subprocess
from contextlib import ExitStack, closing

import pytest

from tests.support.environments import conda_bin
from tests.support.program import ROOT, environment
from tests.support.servers import Server, free_port, wait_until


class Etcd(Server):
    stop_signal = signal.SIGKILL

    def __init__(self):
        super().__init__()
        self.url, peer = (f"http://127.0.0.1:{port}" for port in (self.port, free_port()))
        flags = [f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"]
        flags += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        self.launch([conda_bin("kubernetes") / "etcd", *flags, f"--initial-cluster=default={peer}"])


class ApiServer(Server):
    stop_signal = signal.SIGKILL

    def __init__(self, etcd):
        super().__init__()
        self.programs, self.config = conda_bin("kubernetes"), self.folder / "kubeconfig"
        (self.folder / "tokens").write_text("sesame,admin,1,system:masters\n")
        self.shell(f"""openssl genrsa -out accounts.key 2048
            kubectl config set-cluster test --server https://127.0.0.1:{self.port}
            kubectl config set clusters.test.certificate-authority "$PWD/apiserver.crt"
            kubectl config set-credentials admin --token sesame
            kubectl config set-context test --cluster test --user admin
            kubectl config use-context test""")
        flags = {
            "etcd-servers": etcd.url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": self.port,
            "cert-dir": self.folder,
            "token-auth-file": "tokens",
            "service-account-issuer": "test",
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
        }
        self.launch([self.programs / "kube-apiserver", *(f"--{k}={v}" for k, v in flags.items())])

    def shell(self, script, check=True):
        settings = {"PATH": f"{self.programs}:/usr/bin:/bin", "KUBECONFIG": self.config}
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=self.folder,
            env=environment(settings | {"HOME": self.folder}),
            capture_output=True,
            text=True,
        )
        assert not check or (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
        return done.stdout

    def objects(self, kind):
        return json.loads(self.shell(f"kubectl get {kind} --output json"))["items"]


class Controllers(Server):
    stop_signal = signal.SIGKILL

    def __init__(self, api):
        super().__init__()
        flags = [f"--kubeconfig={api.config}", "--secure-port=0", "--leader-elect=false"]
        self.launch(
            [api.programs / "kube-controller-manager", *flags, "--controllers=job,serviceaccount"],
            lambda: api.objects("serviceaccounts"),
        )


@pytest.fixture
def cluster():
    with ExitStack() as stack:
        etcd = stack.enter_context(closing(Etcd()))
        api = stack.enter_context(closing(ApiServer(etcd)))
        wait_until(lambda: api.shell("kubectl get --raw /readyz", check=False) == "ok", "the API")
        stack.enter_context(closing(Controllers(api)))
        yield api


def test_the_manuals_commands_make_pods_that_have_what_they_refer_to(cluster):
    (cluster.folder / "deploy").symlink_to(ROOT / "deploy")
    (cluster.folder / "passwords.env").write_text("SOURCE_PASSWORD=one\nTARGET_PASSWORD=two\n")
    page = (ROOT / "docs/schedulers.md").read_text()
    (commands,) = re.findall(r"```sh\n(kubectl .*?)```", page, re.DOTALL)
    cluster.shell("kubectl label namespace default pod-security.kubernetes.io/enforce=baseline")
    cluster.shell(re.sub(r"(?m)^kubectl (wait|logs) .*", "", commands))

    wait_until(lambda: len(cluster.objects("pods")) == 6, "the pods of the three Jobs")
    pods = {}
    for pod in cluster.objects("pods"):
        pods.setdefault(pod["spec"]["containers"][0]["name"], []).append(pod)
        for volume in pod["spec"]["volumes"]:
            if claim := volume.get("persistentVolumeClaim"):
                cluster.shell(f"kubectl get pvc {claim['claimName']}")
            if config := volume.get("configMap"):
                cluster.shell(f"kubectl get configmap {config['name']}")
    assert {name: len(pods[name]) for name in pods} == {"owner": 1, "shard": 4, "merge": 1}

    def variables(pod):
        return {each["name"]: each for each in pod["spec"]["containers"][0]["env"]}

    run = variables(pods["merge"][0])["RUN"]["value"]
    for shard in pods["shard"]:
        label = variables(shard)["RUN"]["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
        assert shard["metadata"]["labels"][label] == run
        assert "JOB_COMPLETION_INDEX" in variables(shard)

    cluster.shell("kubectl label namespace default pod-security.kubernetes.io/warn=restricted")
    for name in "shards", "merge":
        cluster.shell(f"kubectl create --dry-run=server -f deploy/kubernetes/{name}.yaml")
