"""`python -m noisyor` is the `noisyor` command."""

from noisyor.pipeline.cli import main

if __name__ == "__main__":
    main()
