"""Tasks on several machines, which reach one another through Dask."""
