"""The logic of the store, once for both databases. Each verb takes a whole batch of requests."""
