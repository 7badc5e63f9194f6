"""The command line. Each command has its flags in cli.py, its steps, and its report.

Only cli.py, main.py and output.py print or exit. A cli.py imports the steps when it runs, so that
`--help` stays quick.
"""
