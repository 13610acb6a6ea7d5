# violated:
format: 1
machine: lock_token
doc: A lock hands out a token made from a counter, and only its holder releases it.
fields: {generation: int, token: text, previous_token: text, holder: text}
initial: free
statuses: {free: {kind: active, waits: Clients ask.}, held: {kind: active, waits: The holder releases.}}
effects:
  notify: {args: {holder: text}}
events:
  acquire:
    by: world
    from: free
    to: held
    args: {name: text}
    when: args.name != '' and notify.open == 0
    renews_epoch: Clients keep asking.
    set: {generation: generation + 1, token: "token-{generation + 1}", holder: args.name}
    emit: {notify: {holder: args.name}}
  notified: {by: world, settles: notify, when: ticket.holder == holder}
  release: {by: world, from: held, to: free, args: {token: text}, when: args.token == token, set: {previous_token: token, token: ""}}
invariants:
  has_token: {when: status == held, then: token != '' and token != 'token-0'}
  token_is_new: {when: status == held, then: token != previous_token}
