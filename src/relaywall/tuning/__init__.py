"""Choosing from the data what experts set by hand."""
