"""Speed, measured beside a peer in one run. Run each as `python -m benchmarks.NAME`."""
