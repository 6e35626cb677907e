"""The report page and its figures. Reads results and fits nothing."""
