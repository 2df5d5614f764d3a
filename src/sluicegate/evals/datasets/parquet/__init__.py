"""A reader of Apache Parquet, after the specification at https://parquet.apache.org/docs/.

It exists because the libraries that read nested Parquet would add 30 MB or more to the install.
"""

from sluicegate.evals.datasets.parquet.file import read_parquet

__all__ = ["read_parquet"]
