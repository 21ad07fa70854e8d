"""Grafana dashboards, built from a profile."""
