"""The batch runner: progress, resuming and failures, on this machine or a Dask cluster."""
