"""From documents to a vocabulary, Parquet shards and a first graph."""
