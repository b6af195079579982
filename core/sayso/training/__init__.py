"""Seeded recipes for every shipped weight. They need the `train` extra."""
