preset: paper
data:
  train: tfds:scientific_papers
  text_column: abstract
tracking:
  run_name: abstracts
