"""Running the model over many images, on this computer or on a Dask cluster."""
