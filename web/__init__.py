"""The live page and the reports."""
