# violated: can_finish
format: 1
machine: nested_counters
doc: Pages of rows, with polling between rows. A stride must not step over the last row.
params:
  pages: {type: int, min: 1, default: 1000}
  rows: {type: int, min: 1, default: 500}
fields: {page: int, row: int, polls: int}
initial: fetching
statuses: {fetching: active, reading: active, committing: active, done: terminal}
events:
  poll: {set: {polls: polls + 1}, renews_epoch: It polls without a limit.}
  fetched: {from: fetching, to: reading, set: {row: 0}}
  read_two: {from: reading, when: row < rows, set: {row: row + 2}}
  page_read: {from: reading, when: row == rows, to: committing}
  commit:
    from: committing
    cases:
      - {when: page + 1 < pages, to: fetching, set: {page: page + 1}}
      - {to: done}
