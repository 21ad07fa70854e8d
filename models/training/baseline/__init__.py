"""Fitting the healthy baseline, in NumPy alone."""
