"""The network that training starts from."""
