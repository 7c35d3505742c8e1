"""Running the notebooks: profiles, parameters and papermill."""
