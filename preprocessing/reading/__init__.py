"""Finding the files of an input, and streaming their texts."""
