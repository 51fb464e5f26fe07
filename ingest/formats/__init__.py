"""A module for each form that labels come in. `recognition` tells which one a source has."""
