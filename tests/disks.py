"""Real file systems that are small enough to fill."""

import errno
import os

from tests.needs import need

_MOUNT = 'mount -t tmpfs -o size=1m,nr_inodes=200 tmpfs "$1" && shift && exec "$@"'


def with_small_disks(*folders):
    """The start of a command, which will find an empty disk at each folder. Only it sees them."""
    need("user namespaces")
    launcher = ["unshare", "-rm"]
    for folder in folders:
        folder.mkdir(exist_ok=True)
        launcher += ["sh", "-c", _MOUNT, "sh", folder]
    return launcher


def fill(disk, resource="bytes"):
    """Uses up its bytes, or its inodes."""
    try:
        while True:
            with open(os.path.join(disk, os.urandom(8).hex()), "wb", buffering=0) as file:
                while resource == "bytes":
                    file.write(bytes(4096))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
