"""The `cropward` command."""
