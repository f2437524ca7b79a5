"""Tasks save their partitions as parts, and a second job mends those that differ from the rest."""

import os
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

import cloudpickle

from dryas.columns.batches import Batch
from dryas.errors import InputError
from dryas.formats.shelves import Shelf
from dryas.formats.surveys import Survey
from dryas.formats.writers import Writer


class Saved(NamedTuple):
    name: str  # on the shelf, after any folders that the part belongs in
    form: Any
    checksum: bytes | None = None  # if it is no part yet, but the piece's pickle


@dataclass(frozen=True)
class Saver:
    writer: Writer
    shelf: Shelf

    def save_in_task(self, batches: Iterator[Batch]) -> Any:
        """`Saved`, or else the piece. The driver then tries, and reports any lasting trouble."""
        return self._try_to_save(self.writer.encode(batches))

    def _try_to_save(self, piece: Any) -> Any:
        try:
            return self._save(piece)
        except Exception:
            return piece

    def parts(self, values: Iterable[Any], survey: Survey) -> list[str]:
        """From the values of `save_in_task`, the names of parts that agree."""
        saved: list[Saved] = []
        forms: list[Any] = []  # a run of equal ones is held once, since a table may be wide
        for value in values:
            own = value if isinstance(value, Saved) else self._save(value)
            if not forms or own.form != forms[-1]:
                forms.append(own.form)
            saved.append(own._replace(form=forms[-1]))
        form = self.writer.common(forms)
        unlike = [each for each in saved if each.checksum or each.form != form]
        name, conform = f"write {self.writer.suffix}: conform parts", partial(self._conform, form)
        names = survey(name, conform, unlike, self.writer.encodes_in_python)
        mended = dict(zip((each.name for each in unlike), names, strict=True))
        return [mended.get(each.name, each.name) for each in saved]

    def _save(self, piece: Any) -> Saved:
        form = self.writer.form_of(piece)
        if not self.writer.can_recover(piece):
            pickled = cloudpickle.dumps(piece, protocol=5)
            name = self.shelf.put(lambda file: file.write(pickled), is_part=False)
            return Saved(name, form, sha256(pickled).digest())
        form = self.writer.common([form])
        return Saved(self._put_part(piece, form), form)

    def _conform(self, form: Any, saved: Saved) -> str:
        folder, name = os.path.split(saved.name)
        with self.shelf.open(name) as file:
            if saved.checksum is None:
                piece = self.writer.recover(file, saved.form, folder)
            elif sha256(pickled := file.read()).digest() == saved.checksum:
                piece = pickle.loads(pickled)
            else:  # a pickle runs code, and others may be able to write in a bucket
                raise InputError(f"the output's draft {saved.name} was changed; write it again")
        return self._put_part(piece, form)

    def _put_part(self, piece: Any, form: Any) -> str:
        piece = self.writer.conformed(piece, form)
        folder = self.writer.folder_of(piece)
        name = self.shelf.put(partial(self.writer.write, [piece]), is_part=True)
        return os.path.join(folder, name)
