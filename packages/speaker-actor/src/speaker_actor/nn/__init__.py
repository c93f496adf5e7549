"""What both networks are built on: batches of tensors, and word vectors that a lexicon grounds."""
