"""All the waiting on the world: load an instance, run a turn, commit, dispatch its steps."""
