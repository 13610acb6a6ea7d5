"""What a run does next, as pure functions: no SQL, lease, thread, log or clock is used here.

A host loads a `Run`, calls `plan_commands` or `apply_request`, stores the changes that the
resulting run lists, and then executes the commands.
"""
