"""`python -m qoqivm` is the `qoqivm` command."""

from qoqivm.cli import main

main()
