"""The benchmark that `scripts/bench` runs. Each module but `harness` and `corpus` is a section."""
