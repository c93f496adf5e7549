"""From running text to sentences of words, by rules learned from a treebank."""
