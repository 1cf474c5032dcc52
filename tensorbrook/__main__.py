"""`python -m tensorbrook`."""

from tensorbrook._src.cli.main import main

if __name__ == "__main__":
    main()
