"""Models: remote, local and scripted."""
