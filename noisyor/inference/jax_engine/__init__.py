"""The device engine: static shapes, the batch on the last axis, and absent words folded away."""
