"""All-pairs Smith-Waterman-Gotoh, as a query over the blocks of the matrix."""
