"""The runner that every workflow shares. Internal."""
