"""The commands for labelling."""
