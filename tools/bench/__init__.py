"""qoqivm beside DBOS, Restate and Temporal, on identical workloads. See docs/performance.md."""
