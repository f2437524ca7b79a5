"""`datetime`, and the parts of `calendar` and `time` that go with it."""

from dryas.compiler.library.dates import columns, constructors, iso, strptime, struct_times

__all__ = ["columns", "constructors", "iso", "strptime", "struct_times"]
