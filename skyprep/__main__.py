"""Lets `python -m skyprep` stand for the command."""

from skyprep.cli.main import main

if __name__ == "__main__":
    main()
