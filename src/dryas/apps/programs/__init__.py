"""An outside program for each input file, as the first paper runs CAP3."""
