"""Shows a run to its user, from the events that it emits."""
