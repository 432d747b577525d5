"""Decide which frames to look at, find the cuts, and choose keyframes."""
