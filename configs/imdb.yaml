preset: paper
data:
  train: tfds:imdb_reviews
  text_column: text
tracking:
  run_name: imdb
