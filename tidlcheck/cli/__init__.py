"""The command line: the only part that prints or exits.

Each command imports what it needs when it runs, so that `--help` stays quick.
"""
