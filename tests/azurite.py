"""Microsoft's emulator of Azure Storage, installed from npm and run on loopback."""

import base64
import fcntl
import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from dryas.system.children import Child
from tests.needs import need
from tests.programs import eventually, output_of

_HOME = Path(sys.prefix) / "azurite"
_VERSION = "3.35.0"  # the last for Node 20


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def _answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def azurite():
    """Yields the connection string of an empty account."""
    need("npm")
    program = _HOME / "node_modules" / ".bin" / "azurite"
    with open(f"{_HOME}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another test process may be installing it
        if not program.exists():
            output_of("npm", "install", "--no-audit", "--prefix", _HOME, f"azurite@{_VERSION}")
    ports = dict(zip(("blob", "queue", "table"), free_ports(3), strict=True))
    key = base64.b64encode(os.urandom(32)).decode()
    flags = "--skipApiVersionCheck --disableTelemetry --silent --inMemoryPersistence".split()
    flags += [word for name, port in ports.items() for word in (f"--{name}Port", str(port))]
    environment = {**os.environ, "AZURITE_ACCOUNTS": f"test:{key}"}
    with Child([program, *flags], env=environment, stdout=subprocess.DEVNULL):
        eventually(lambda: all(map(_answers, ports.values())))
        ends = (f"{name.title()}Endpoint=http://127.0.0.1:{p}/test" for name, p in ports.items())
        yield ";".join(
            ["DefaultEndpointsProtocol=http;AccountName=test", f"AccountKey={key}", *ends]
        )
