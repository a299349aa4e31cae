"""Boolean matrix factorisation and blind deconvolution."""
