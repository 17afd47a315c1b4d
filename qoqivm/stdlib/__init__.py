"""The standard library: a .qi file for each module, beside its natives."""
