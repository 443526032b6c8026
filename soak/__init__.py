"""Real processes under random faults, and a checker that accounts for every line. See docs/internals/testing.md."""
