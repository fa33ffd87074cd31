"""Valkey and SeaweedFS on loopback, from conda-forge, for the local cluster and the tests."""

import asyncio
import contextlib
import io
import json
import secrets
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import platformdirs
import redis
import urllib3
from filelock import FileLock
from minio import Minio

HOST = "127.0.0.1"
BUCKET = "veduta"
_PACKAGES = {"env": ["valkey-server 9.*", "seaweedfs 4.*"], "proxy": ["nginx 1.*"]}
_WEED_PORTS = ["master.port", "volume.port", "filer.port", "s3.port"]
_START_S = 120


def program(name: str, group: str = "env") -> str:
    """Return the path of a program, such as `weed`, installing its group the first time."""
    prefix = platformdirs.user_cache_path("veduta-servers", ensure_exists=True) / group
    with FileLock(prefix.with_suffix(".lock")):
        if not (prefix / "complete").exists():
            asyncio.run(_install(prefix))
            (prefix / "complete").touch()
    return str(prefix / "bin" / name)


async def _install(prefix: Path) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], _PACKAGES[prefix.name], virtual_packages=machine)
    await rattler.install(records, target_prefix=prefix, show_progress=False)


def free_ports(count: int) -> list[int]:
    """Pick ports below the range of outgoing connections, so a restart finds them still free."""
    ports: set[int] = set()
    while len(ports) < count:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, port := 15000 + secrets.randbelow(15000)))
            ports.add(port)
    return list(ports)


class Server:
    """A process that can be stopped and started again at the same address."""

    def __init__(self, folder: Path, command: list[str], probe: Callable[[], object]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / "log"
        self.process: subprocess.Popen[bytes] | None = None
        self._command = command
        self._probe = probe

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.log.parent, stdout=log, stderr=log, process_group=0
            )
        deadline = time.monotonic() + _START_S
        while True:
            try:
                self._probe()
            except Exception as error:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.stop()
                    raise RuntimeError(
                        f"{self._command[0]} did not start; see {self.log}"
                    ) from error
                time.sleep(0.1)
            else:
                return

    def stop(self, grace_s: float = 0) -> None:
        if self.process:
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(grace_s)
            self.process.kill()
            self.process.wait()


class Valkey(Server):
    """Persistence is off, since all lasting state is in the store."""

    def __init__(self, folder: Path, certificate: Path | None = None) -> None:
        """With `certificate`, a self-signed PEM file that holds its key, it speaks only TLS."""
        (port,), password = free_ports(1), secrets.token_hex(16)
        self.url = f"redis{'s' if certificate else ''}://:{password}@{HOST}:{port}/0"
        settings = f'bind {HOST}\nrequirepass {password}\nsave ""\n'
        if certificate:
            settings += f"port 0\ntls-port {port}\ntls-auth-clients no\n"
            settings += f'tls-cert-file "{certificate}"\ntls-key-file "{certificate}"\n'
        else:
            settings += f"port {port}\n"
        trust = {"ssl_ca_certs": str(certificate)} if certificate else {}
        self.client = redis.Redis.from_url(self.url, retry=None, **trust)
        command = [program("valkey-server"), _write_private(folder / "valkey.conf", settings)]
        super().__init__(folder, command, self.client.ping)


class SeaweedFS(Server):
    """An S3 server with the bucket `veduta`, and keys that are new for each instance."""

    def __init__(self, folder: Path, policy: str | None = None) -> None:
        """`policy` is an IAM policy's JSON. The keys in `limited_keys` have only its rights."""
        names = [*_WEED_PORTS, *(f"{name}.grpc" for name in _WEED_PORTS)]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.port = ports["s3.port"]
        key, secret = secrets.token_hex(8), secrets.token_hex(16)
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.port}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_REGION": "us-east-1",
        }
        self.client = Minio(
            endpoint=f"{HOST}:{self.port}",
            access_key=key,
            secret_key=secret,
            region="us-east-1",
            secure=False,
            http_client=urllib3.PoolManager(timeout=10, retries=False),
        )
        identity = {
            "name": "veduta",
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        identities: list[object] = [identity]
        options = []
        if policy:
            key, secret = secrets.token_hex(8), secrets.token_hex(16)
            self.limited_keys = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
            keys = [{"accessKey": key, "secretKey": secret}]
            identities.append({"name": "limited", "credentials": keys, "policyNames": ["limited"]})
            sts = {"tokenDuration": "1h", "maxSessionLength": "1h", "issuer": "veduta"}
            iam = {
                "sts": sts | {"signingKey": secrets.token_hex(32)},
                "policy": {"defaultEffect": "Deny", "storeType": "memory"},
                "policies": [{"name": "limited", "document": json.loads(policy)}],
            }
            options = ["-s3.iam.config=" + _write_private(folder / "iam.json", json.dumps(iam))]
        config = {"identities": identities}
        command = [
            program("weed"),
            "server",
            f"-dir={folder.resolve()}",
            f"-ip={HOST}",
            f"-ip.bind={HOST}",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=1024",
            "-volume.max=0",
            "-volume.preStopSeconds=0",
            "-s3",
            "-s3.port.iceberg=0",
            "-s3.config=" + _write_private(folder / "s3.json", json.dumps(config)),
            *options,
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        super().__init__(folder, command, self._accepts_writes)

    def _accepts_writes(self) -> None:
        if not self.client.bucket_exists(bucket_name=BUCKET):
            self.client.make_bucket(bucket_name=BUCKET)
        probe = {"bucket_name": BUCKET, "object_name": "probe"}
        self.client.put_object(**probe, data=io.BytesIO(bytes(4096)), length=4096)
        self.client.remove_object(**probe)


def _write_private(path: Path, text: str) -> str:
    """Write secrets to a private file, since every account can read a command line."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text(text)
    return str(path.resolve())
