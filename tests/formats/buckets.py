"""A bucket of a real store, as other tools see it."""

import os

import fsspec

import dryas


class Bucket:
    def __init__(self, protocol, path):
        self.system = fsspec.filesystem(protocol, use_listings_cache=False)
        self.system.mkdir(path)
        self.path, self.url = path, f"{protocol}://{path}"

    def files(self):
        self.system.invalidate_cache()
        return [each.removeprefix(f"{self.path}/") for each in self.system.find(self.path)]

    def put(self, name, text):
        if self.url.startswith("local"):
            os.makedirs(os.path.dirname(f"{self.path}/{name}"), exist_ok=True)
        self.system.pipe_file(f"{self.path}/{name}", text.encode())

    def write(self, lines):
        dryas.from_iterable(lines).write_text(f"{self.url}/out/")

    def read(self):
        return dryas.read_text(f"{self.url}/out").collect()

    def seen_by_others(self):
        return [self.system.cat_file(f"{self.path}/{f}").decode().strip() for f in self.files()]
