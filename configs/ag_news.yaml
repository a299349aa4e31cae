preset: paper
data:
  train: tfds:ag_news_subset
  text_column: description
tracking:
  run_name: ag_news
