"""Terms, the Z3 interface and resource accounting. Trusted."""
