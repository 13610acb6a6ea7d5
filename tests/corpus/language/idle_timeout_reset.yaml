# violated: bounded_epochs
format: 1
machine: idle_timeout_reset
doc: Each ping restarts the idle timeout, and the session never ends.
initial: open
statuses: {open: active, closed: terminal}
events:
  ping: {by: timer}
  pong: {by: world}
  close: {by: timer, to: closed}
alarms:
  keepalive: {after: 30s, fire: ping}
  idle: {after: 90s, fire: close, reset_by: [pong]}
