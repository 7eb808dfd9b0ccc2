"""Figures of captures and results."""
