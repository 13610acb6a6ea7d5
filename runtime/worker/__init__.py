"""The host that executes the policy's commands in threads, under leases from the store."""
