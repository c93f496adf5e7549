"""Learning a lexicon and networks from a corpus."""
