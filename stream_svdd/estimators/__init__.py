"""Fronts for Python users. Import them from ``stream_svdd``."""
