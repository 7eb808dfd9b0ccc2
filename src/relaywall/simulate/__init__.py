"""Captures from known scenes. It never imports the operators that it helps to test."""
