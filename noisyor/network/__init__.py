"""The noisy-OR network: its structure, weights, log joint, samples and files."""
