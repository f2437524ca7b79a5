"""MinIO, a server of S3, installed from conda-forge and run on loopback."""

import fcntl
import os
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from dryas.system.children import Child
from tests.azurite import free_ports
from tests.needs import need
from tests.programs import eventually, output_of

_HOME = Path(sys.prefix) / "minio"
_PACKAGE = "minio-server=2025.01.20.14.49.07"


def _is_ready(endpoint):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"{endpoint}/minio/health/cluster", timeout=5):
        return True


@contextmanager
def minio(folder):
    """Yields the environment in which a client reaches this server, and looks for nothing else."""
    program = _HOME / "bin" / "minio"
    with open(f"{_HOME}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another test process may be installing it
        if not program.exists():
            need("micromamba")
            output_of("micromamba", "create", "-y", "-p", _HOME, "-c", "conda-forge", _PACKAGE)
    address, secret = f"127.0.0.1:{free_ports(1)[0]}", os.urandom(16).hex()
    settings = {
        "HOME": str(folder),
        "PATH": os.environ["PATH"],
        "MINIO_ROOT_USER": "test",
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    command = [program, "server", "--quiet", "--address", address, folder / "data"]
    with Child(command, env=settings, stdout=subprocess.DEVNULL):
        eventually(lambda: _is_ready(f"http://{address}"))
        yield {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
