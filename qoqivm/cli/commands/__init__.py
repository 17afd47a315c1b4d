"""The commands, a few to a module. `qoqivm.cli.COMMANDS` says which module has each."""
