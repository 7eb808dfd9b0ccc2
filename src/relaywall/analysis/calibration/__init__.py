"""Checking the stated geometry against the light, and measuring the rig from it."""
