"""The experiments of each notebook, in a module or package with the name of that notebook."""
