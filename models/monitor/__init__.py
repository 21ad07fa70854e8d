"""The engine that turns readings into diagnoses, alerts and rejections."""
