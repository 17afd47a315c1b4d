"""Tasks, waitables, deadlock, and one turn of one instance. No I/O."""
