"""One module for each command, whose `command` attribute is the click command."""
