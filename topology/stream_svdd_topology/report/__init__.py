"""The page that ``backtest --report`` writes. Each part keeps a summary whose size the file cannot change."""
