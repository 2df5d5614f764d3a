"""The built-in operators. Configurations reach them by name."""
