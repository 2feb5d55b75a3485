"""Separability tables, wavelength ranking and search."""
