"""Data sets of simulated captures: recipes, writing, and reading."""
