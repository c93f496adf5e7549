"""The scikit-learn estimators. No other layer imports scikit-learn at the top of a module."""
