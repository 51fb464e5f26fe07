"""Drone images to crop rows, labels, weed maps and prescriptions."""
