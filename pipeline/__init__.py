"""The command line, studies and reports."""
