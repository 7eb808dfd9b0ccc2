"""Objects to hide: procedural ones, and collections of meshes."""
