"""Reading and writing users' files, and the model format."""
