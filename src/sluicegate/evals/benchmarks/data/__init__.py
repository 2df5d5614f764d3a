"""From a benchmark's files, at home or on disk, to its cases."""
