import hashlib
import random
import zlib

import pytest

from tests.compiler.comparing import check

DATA = [random.Random(size).randbytes(size) for size in (0, 1, 55, 56, 64, 111, 112, 128, 5000)]


@pytest.mark.parametrize("name", ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"])
def test_hashes(name):
    new = getattr(hashlib, name)

    def digests(data):
        running = new()
        running.update(data)
        first = running.digest()
        running.update(bytearray(first))
        return first, running.hexdigest(), new(data[3:], usedforsecurity=False).hexdigest()[:8]

    check(digests, DATA)


def test_checksums():
    check(lambda data: (zlib.crc32(data), zlib.crc32(data, -7), zlib.adler32(data, 9)), DATA)
    check(lambda text: zlib.adler32(text.encode()), ["", "sample 1", "é"])
