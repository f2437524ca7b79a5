"""What dryas learns about, and keeps from, the functions that users pass it."""
