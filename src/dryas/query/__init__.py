"""What users hold: `Query`, its sources, `iterate`, and the choice of an engine."""
