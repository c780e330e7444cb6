"""The subcommands of `meshcnn`: their flags and their help. Imports wait until one runs, so that --help is instant."""
