"""`python -m cvxplap` is the `cvxplap` command."""

from cvxplap.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
