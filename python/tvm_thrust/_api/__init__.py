"""The public functions of the array API, with their docstrings."""
