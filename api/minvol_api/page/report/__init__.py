"""The report of a job or of a study: one HTML file that needs no server."""
