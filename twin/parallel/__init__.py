"""Sharing work among threads, processes or a Dask cluster, through one interface: `pool`."""
