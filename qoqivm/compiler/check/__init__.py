"""Names and types: from the users' sources to the typed tree of `compiler.typed`."""
