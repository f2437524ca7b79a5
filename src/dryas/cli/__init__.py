"""The command line: arguments in, text out. One file a command."""
