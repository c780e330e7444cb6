"""One module per file format. Readers keep the order of the file."""
