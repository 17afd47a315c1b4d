"""Real daemons under load and real faults, and then an audit. See docs/assurance.md."""
