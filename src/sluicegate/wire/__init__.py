"""Provider protocols, free of I/O. Internal."""
