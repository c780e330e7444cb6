"""The flags that several subcommands have."""

from tf_meshcnn.app.options import choice

UNITS = choice("units", "Overrides the units that are inferred.", ("mm", "cm", "m", "in"))
