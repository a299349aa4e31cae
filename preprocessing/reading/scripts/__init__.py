"""Programs that `capped.py` runs. They import nothing of noisyor, so that they start quickly."""
