"""Surfaces fitted to the photons: depth, albedo and normals, by gradient."""
