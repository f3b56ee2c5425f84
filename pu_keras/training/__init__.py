"""From settings to a trained classifier: the trainer, cross-fitting and the one call."""
