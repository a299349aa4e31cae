preset: paper
data:
  train: tfds:yelp_polarity_reviews
  text_column: text
tracking:
  run_name: yelp
