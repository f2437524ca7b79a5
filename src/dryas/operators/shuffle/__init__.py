"""What sends records, or partial results, from the partitions of one stage to those of the next."""
