"""Looking for runs. Nothing here is trusted: the interpreter replays what is found."""
