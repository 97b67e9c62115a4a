"""The web page: forms and results rendered on the server, over the same logic as /v1."""
