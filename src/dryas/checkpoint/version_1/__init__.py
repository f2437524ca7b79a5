"""The digests that 0.1.0 stored, which must never change."""
