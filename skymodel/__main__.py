"""Lets `python -m skymodel` stand for the command."""

from skymodel.cli.main import main

if __name__ == "__main__":
    main()
