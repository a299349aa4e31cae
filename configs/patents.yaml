# Preparing this data set needs Apache Beam: pip install apache-beam
preset: paper
data:
  train: tfds:big_patent/f
  text_column: description
tracking:
  run_name: patents
