"""Stochastic gradient ascent on the Elbo: batches, the step, the loop and checkpoints."""
