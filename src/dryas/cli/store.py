"""Keep datasets with copies on several disks or object stores.

The roots are those of --root, or of $DRYAS_STORE between commas, or else ~/.local/share/dryas.

examples:
  dryas store add flights flights.csv --root /disk1/store --root /disk2/store
  dryas store cat flights
"""

import os
import re
import shutil
import sys
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import dryas
from dryas.cli.phrases import counted, say

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_READERS = {
    **dict.fromkeys((".csv", ".tsv"), "read_csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "read_jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "read_parquet"),
    ".npy": "read_npy",
}


def add_actions(parser: ArgumentParser) -> Iterator[ArgumentParser]:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    for action in add, ls, info, cat, rm, renew, verify, repair, gc:
        about = action.__doc__ or ""
        own = actions.add_parser(action.__name__, help=about, description=about, allow_abbrev=False)
        own.set_defaults(action=action, replicas=None)
        put = own.add_argument
        if action in (add, info, cat, renew):
            put("name", metavar="NAME", help="the dataset")
        elif action in (rm, verify, repair):
            put("names", nargs="+" if action is rm else "*", metavar="NAME", help="the datasets")
        put("--root", action="append", metavar="PLACE", help="a folder or a URL; may be repeated")
        if action in (add, verify, repair):
            put("--replicas", type=int, metavar="N", help="copies (default: 3, or one a root)")
        if action in (add, renew):
            about = "let it expire after this time, such as 7d (default: never)"
            put("--lease", type=_seconds, metavar="TIME", help=about)
        if action is add:
            put("files", nargs="+", metavar="FILES", help="files, folders or globs")
            put("--whole", action="store_true", help="keep tables, too, byte for byte")
            put("--replace", action="store_true", help="take the place of a dataset of this name")
        elif action is cat:
            put("files", nargs="*", metavar="FILE", help="print only these of its whole files")
            put("--allow-pickle", action="store_true", help="load pickles, which can run any code")
        elif action is gc:
            about = "spare the files of writes that ended less long ago (default: 1h)"
            put("--grace", type=_seconds, default=3600, metavar="TIME", help=about)
        yield own


def main(arguments: Namespace) -> Any:
    return arguments.action(dryas.Store(arguments.root, replicas=arguments.replicas), arguments)


def add(store: "dryas.Store", arguments: Namespace) -> None:
    """Store CSV, JSON Lines, Parquet or .npy as records, and other files whole."""
    from dryas.formats.files import find_files, suffix_of

    files = find_files(arguments.files, as_data=not arguments.whole)
    reader, *others = {_READERS.get(suffix_of(file)) for file in files}
    options = {"replace": arguments.replace, "lease": arguments.lease}
    if arguments.whole or others or reader is None:
        store.add_files(arguments.name, files, **options)
    else:
        getattr(dryas, reader)(files).write_dataset(store, arguments.name, **options)
    if arguments.name in store:
        found = store.info(arguments.name)
        say(f"sealed {found.name}: {_content(found)}, {counted(found.replicas, 'replica')}")


def ls(store: "dryas.Store", arguments: Namespace) -> int:
    """List the datasets."""
    names, status = store.names(), 0
    for name in names:
        try:
            found = store.info(name)
        except dryas.StoreError as error:
            say(f"dryas: {error}")
            status = 1
        else:
            print(name, _content(found), f"{found.nbytes:,} bytes", _time(found.sealed), sep="\t")
    if not names:
        say("there are no datasets in these roots")
    return status


def info(store: "dryas.Store", arguments: Namespace) -> None:
    """Describe a dataset."""
    found = store.info(arguments.name)
    facts = {
        "name": found.name,
        "holds": f"{_content(found)} in {counted(found.partitions, 'partition')}",
        "schema": found.schema,
        "size": f"{found.nbytes:,} bytes, in each of {counted(found.replicas, 'replica')}",
        "sealed": _time(found.sealed),
        "expires": _time(found.expires) if found.expires else "never",
        "by key": "yes" if found.is_partitioned else "no",
        "files": "\n         ".join(found.files),
    }
    print(*(f"{title:9}{fact}" for title, fact in facts.items()), sep="\n")


def cat(store: "dryas.Store", arguments: Namespace) -> None:
    """Print records as CSV, and whole files as they are."""
    found = store.info(arguments.name)
    if found.kind == "files" or arguments.files:
        for chunks in store._read_files(found.name, arguments.files or found.files):
            sys.stdout.buffer.writelines(chunks)
        return
    records = dryas.read_dataset(store, found.name, allow_pickle=arguments.allow_pickle)
    if not found.schema.startswith(("Row(", "dict(", "tuple[")):
        sys.stdout.writelines(f"{record}\n" for record in records.map(_plain))
        return
    with tempfile.TemporaryDirectory() as folder:
        records.write_csv(path := os.path.join(folder, "records.csv"))
        with open(path, "rb") as table:
            shutil.copyfileobj(table, sys.stdout.buffer)


def rm(store: "dryas.Store", arguments: Namespace) -> None:
    """Remove datasets, and delete their files."""
    for name in arguments.names:
        store.remove(name)
        say(f"removed {name}")


def renew(store: "dryas.Store", arguments: Namespace) -> None:
    """Give a dataset a new lease, from now."""
    store.renew(arguments.name, arguments.lease)


def verify(store: "dryas.Store", arguments: Namespace) -> int:
    """Read every copy, and list what is missing or damaged."""
    return _report(store, arguments.names, store.verify(*arguments.names))


def repair(store: "dryas.Store", arguments: Namespace) -> int:
    """Restore missing and damaged copies, and fill new roots."""
    return _report(store, arguments.names, store.repair(*arguments.names))


def gc(store: "dryas.Store", arguments: Namespace) -> None:
    """Remove expired datasets, and the files of replaced and unfinished writes."""
    say(*[f"removed {each}" for each in store.gc(grace=arguments.grace)] or ["no garbage"])


def _report(store: "dryas.Store", names: Sequence[str], faults: Sequence[Any]) -> int:
    for fault in faults:
        print(fault)
    checked = counted(len(names or store.names()), "dataset")
    say(f"{checked}, with {counted(len(faults), 'fault')}")
    return int(bool(faults))


def _plain(record: Any) -> Any:
    """NumPy would print only the ends of a long array."""
    return record.tolist() if hasattr(record, "tolist") else record


def _content(found: Any) -> str:
    return counted(found.records, "whole file" if found.kind == "files" else "record")


def _time(moment: Any) -> str:
    return str(moment.astimezone().isoformat(" ", "seconds"))


def _seconds(text: str) -> float:
    words = "s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?"
    found = re.fullmatch(rf"(\d+\.?\d*)\s*({words})|0", text.strip().lower())
    if found is None:
        raise ArgumentTypeError(f"{text!r} is not a time such as 90s, 30m, 12h or 7d")
    return float(found[1]) * _UNITS[found[2][0]] if found[1] else 0
