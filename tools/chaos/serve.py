"""The `qoqivm` command with a short lease, so that minutes hold hundreds of takeovers."""

from qoqivm.cli import main
from qoqivm.persist import open_store

LEASE_MS = 2_000

if __name__ == "__main__":
    open_store.__kwdefaults__["lease_ms"] = LEASE_MS
    main()
