"""The M best assignments of a graphical model, or of a document's topics, with certificates."""
