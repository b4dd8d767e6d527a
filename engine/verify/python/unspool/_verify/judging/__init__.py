"""Compares any two runs, and tells a fault from rounding. Nothing here knows of torch.compile."""
