"""A recipe's training step, and a bare loop over the same network and batches."""
