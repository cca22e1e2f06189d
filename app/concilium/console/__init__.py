"""The web console: pages rendered on the server, on the same services as the API."""
