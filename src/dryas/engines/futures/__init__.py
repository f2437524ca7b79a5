"""What Ray, Dask and Azure share: tasks, and references to results that outlast a worker."""
