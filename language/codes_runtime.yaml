title: Other refusals
about: >-
  These come from the TypeScript module and from the runtime. They are not part of the language, so no
  scenario can expect them.

entries:
  unsafe_integer:
    meaning: >-
      In TypeScript, some arithmetic gave a number beyond 2^53 - 1 either side of zero, where
      JavaScript would round it. The state is unchanged. The proofs take ints to be unbounded, so
      give a `max` to each param and argument that could come near, or count in a larger unit.
  stale:
    meaning: >-
      The run took another step after the state on which the event was based: it is no longer at
      the `expected_seq` of `send`, or it changed while `decide` was running. The loop calls
      `decide` again at once, and does not count this as a failure.
