"""The last pass: from the typed tree to bytecode."""
