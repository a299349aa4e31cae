"""The paper's two recipes on one dense layer of topics, eight parents at a time."""
