"""One adapter an engine. They run jobs, and know nothing of queries or operators."""
