# violated:
format: 1
machine: retry_limit_per_item
doc: Each item brings its own retry limit, and may fall back to a second provider once.
initial: running
statuses: {running: {kind: active, waits: Items arrive.}}
effects:
  send: {args: {attempt: int, limit: int, provider: [primary, fallback], is_probe: bool}}
events:
  enqueue:
    by: world
    args: {limit: {type: int, min: 1}}
    renews_epoch: Items keep arriving.
    emit: {send: {attempt: 1, limit: args.limit, provider: primary, is_probe: true}}
  failed:
    by: world
    settles: send
    cases:
      - {when: ticket.is_probe, emit: {send: {attempt: 1, limit: ticket.limit, provider: ticket.provider, is_probe: false}}}
      - {when: ticket.attempt < ticket.limit, emit: {send: {attempt: ticket.attempt + 1, limit: ticket.limit, provider: ticket.provider, is_probe: false}}}
      - {when: ticket.provider == primary, emit: {send: {attempt: 1, limit: ticket.limit, provider: fallback, is_probe: true}}}
      - {}
