"""The second reading: a costly BACK, after which a pretrained encoder reads the sentence again."""
