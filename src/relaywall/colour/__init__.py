"""A hidden screen in full colour, from a photograph of the wall that it lights."""
