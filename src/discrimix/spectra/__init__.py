"""Spectra and their axis, preprocessing and band features."""
