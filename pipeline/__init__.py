"""A run: its settings, its folder, its stages, Ray and MLflow."""
