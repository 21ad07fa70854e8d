"""Fitting and scoring of bundles. PyTorch is imported here alone, and only when needed."""
