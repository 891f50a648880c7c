"""Data files: CSV, TSV, JSON Lines and Parquet. See docs/files.md."""

from stream_svdd.files.reading import read_events, read_tables
from stream_svdd.files.writing import write_tables

__all__ = ["read_events", "read_tables", "write_tables"]
