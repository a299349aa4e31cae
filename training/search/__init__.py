"""Structure search: rounds of max-product, each followed by new edges, topics and weights."""
