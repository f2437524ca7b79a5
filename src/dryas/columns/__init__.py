"""Python values in bulk: many records in a few arrays, with every value and type kept exactly."""
