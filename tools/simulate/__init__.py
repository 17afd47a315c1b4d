"""A seeded simulation of the real engine under faults. See docs/assurance.md."""
