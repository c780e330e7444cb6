"""Where a batch's tasks run: in threads, in processes of this machine, or on a Dask cluster."""
