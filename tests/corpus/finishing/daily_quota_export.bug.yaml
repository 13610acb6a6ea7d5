# violated: can_finish
format: 1
machine: daily_quota_export
doc: An export continues in the next window. A batch must fit into a whole window.
params:
  quota: {type: int, min: 1, default: 1000}
  batches: {type: int, min: 1, default: 400}
fields: {exported: int}
budgets:
  rows: {limit: quota, unit: row, source: counted here, reconcile: exact, on_shortfall: refuse}
initial: exporting
statuses: {exporting: active, done: terminal}
events:
  export: {spend: {rows: 50}, set: {exported: exported + 1}}
  start_window: {by: timer, reset: [rows], renews_epoch: The window repeats.}
stop:
  all_exported: {when: exported >= batches, to: done}
alarms:
  window: {after: 1d, fire: start_window}
