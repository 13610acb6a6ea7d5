"""The `statebound` command. Only this package prints or exits."""
