"""From counts as recorded to the light of the hidden scene alone, timed from the wall."""
