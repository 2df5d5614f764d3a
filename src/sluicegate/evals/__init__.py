"""Datasets, statistics, reports and the workflows over them. Internal."""
