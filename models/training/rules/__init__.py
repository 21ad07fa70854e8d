"""Completing and training a belief rule base."""
