"""A mesh CNN that finds teeth and their margins on dental scans. docs/python.md lists the public names."""

__version__ = "0.3.0"
