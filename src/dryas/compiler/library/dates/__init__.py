"""`datetime`, and the parts of `calendar` and `time` that go with it."""
