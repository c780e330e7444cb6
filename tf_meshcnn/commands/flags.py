"""The flags that several subcommands have."""

from tf_meshcnn.app.options import choice, listed

UNITS = choice("units", "Overrides the units that are inferred.", ("mm", "cm", "m", "in"))
RENUMBER = listed(
    "renumber", "Corrections such as 14:15,15:16; 18:0 makes gum, and 0:18 undoes it. Later runs keep them."
)
