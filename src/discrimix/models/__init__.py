"""scikit-learn estimators: mixtures, discriminants and the decision rule."""
