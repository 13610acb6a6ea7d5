"""Guessing lemmas and measures. Nothing here is trusted: `logic.proof` checks what is found."""
