"""The `standard` tokenizer, which learns from a corpus what is a word in it."""
