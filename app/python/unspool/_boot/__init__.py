"""`unspool record` puts this folder on PYTHONPATH, so that every Python that it starts runs its sitecustomize."""
