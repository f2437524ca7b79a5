"""What can be learnt of a function without calling it: whose it is, and what it reaches."""
