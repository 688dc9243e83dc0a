"""`python -m boxjump` is the `boxjump` command."""

from boxjump.cli import main

if __name__ == "__main__":
    main()
