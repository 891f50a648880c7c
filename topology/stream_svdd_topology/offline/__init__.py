"""Training, scoring and backtesting on files."""
