# ray job submit --runtime-env infra/runtime-env.yaml -- noisyor run --config configs/ag_news.yaml ...
# Packages belong in the nodes' image. So do credentials: Ray shows this file to the dashboard's users.
working_dir: .
excludes: [/.venv, /runs, /mlruns, /mlartifacts, /mlflow.db]
env_vars:
  MLFLOW_TRACKING_URI: http://mlflow:5000
  TFDS_DATA_DIR: s3://noisyor/tfds
