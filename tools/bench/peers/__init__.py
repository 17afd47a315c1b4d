"""One module for each engine: `serve` starts its servers, and `connect` gives its Client."""
