"""What the models learn from: columns, targets, training rows and their preprocessing."""
