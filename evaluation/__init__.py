"""How good a trained network is, and what its topics say."""
