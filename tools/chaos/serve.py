"""The `qoqivm` command with short leases and delays, so that minutes hold hundreds of faults."""

from qoqivm.cli import main
from qoqivm.engine import retries
from qoqivm.persist import open_store

LEASE_MS = 2_000
# A step that meets ten faults in a row would otherwise sleep for minutes after the last.
_LONGEST_DELAY_MS = 8_000

if __name__ == "__main__":
    open_store.__kwdefaults__["lease_ms"] = LEASE_MS
    retries._LONGEST_DELAY_MS = _LONGEST_DELAY_MS
    main()
