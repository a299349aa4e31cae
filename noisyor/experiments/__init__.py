"""The papers' experiments, behind `noisyor reproduce`."""
