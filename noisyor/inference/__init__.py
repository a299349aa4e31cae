"""Max-product and variational inference, on interchangeable engines."""
