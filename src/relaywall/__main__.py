"""`python -m relaywall`."""

from relaywall.cli import main

if __name__ == "__main__":
    main()
