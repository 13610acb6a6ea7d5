# violated: next_action_or_alarm nothing_dead can_finish
format: 1
machine: late_full_cache
params: {cap: {type: int, min: 9000}}
fields: {page: int, cache: int}
initial: fetching
statuses: {fetching: active, parsing: active, storing: active, done: terminal}
events:
  fetched: {from: fetching, to: parsing}
  parsed: {from: parsing, to: storing, set: {cache: cache + 3}}
  stored:
    from: storing
    to: fetching
    when: cache < 12289 or page % 2 == 1
    set: {page: page + 1, cache: cache - 1}
stop:
  all_pages: {when: page >= cap, to: done}
