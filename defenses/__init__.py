"""The guard and its defenses."""
