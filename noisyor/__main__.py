"""`python -m noisyor` is the `noisyor` command."""

from noisyor.cli.main import main

if __name__ == "__main__":
    main()
