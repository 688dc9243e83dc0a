"""What `boxjump sweep` does: train and evaluate a grid of settings, here or on a cluster."""
