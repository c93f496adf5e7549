"""Using a trained model of any kind, on rows or on files, without torch or scikit-learn."""
