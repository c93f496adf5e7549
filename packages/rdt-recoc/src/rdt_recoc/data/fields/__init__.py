"""How each kind of column becomes features: numbers, categories, dates and text."""
