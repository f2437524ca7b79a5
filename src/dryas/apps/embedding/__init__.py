"""Maps of large data: a fit on a sample, among which all the other items are then placed."""
