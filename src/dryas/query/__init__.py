"""What users hold: `Query`, its sources, and `iterate`."""
