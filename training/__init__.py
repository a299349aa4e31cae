"""One `fit`: the structure search, then Adam on max-product and on VI, on any workers."""
