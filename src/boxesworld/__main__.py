"""`python -m boxesworld` is the `boxesworld` command."""

from boxesworld.cli import main

if __name__ == "__main__":
    main()
