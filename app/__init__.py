"""The server: routes, access, the judge worker, metrics and the console. Internal."""
