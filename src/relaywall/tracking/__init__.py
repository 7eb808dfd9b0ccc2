"""Following hidden targets from frame to frame, with few wall points."""
