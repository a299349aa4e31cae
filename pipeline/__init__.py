"""The edge of the product: settings, stages, the command line and MLflow."""
