"""Synthetic plates and dishes, and the two small configs that the demo trains on them."""
