"""Preprocessing steps: scikit-learn transformers that return `Spectra` when given them."""
