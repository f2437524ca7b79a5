"""`datetime`, and the parts of `calendar` that go with it."""

from dryas.compiler.library.dates import columns, constructors, iso, strptime

__all__ = ["columns", "constructors", "iso", "strptime"]
