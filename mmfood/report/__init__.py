"""Panels, plots, pages and the folder that holds them."""
