"""Run the command line as `python -m bnpost`."""

from bnpost.cli import main

if __name__ == "__main__":
    main()
