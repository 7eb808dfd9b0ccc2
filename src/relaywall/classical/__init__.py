"""The classical solvers. They import torch when called, so that their options need none."""
