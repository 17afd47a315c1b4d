"""The store: rows and bytes, nothing of the VM."""
