"""Lumped physical models of fuel cell plants."""
