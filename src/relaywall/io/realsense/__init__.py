"""Depth and infrared maps from a RealSense: recordings, exports and the device itself."""
