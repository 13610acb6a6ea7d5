# violated:
format: 1
machine: traded_credits
doc: No single counter falls on every step, but a weighted sum does.

params:
  grant: {type: int, min: 0, default: 10}
fields: {small: {type: int, min: 0}, large: {type: int, min: 0}}
initial: opening
statuses: {opening: active, trading: active, closed: terminal}
events:
  fund: {from: opening, to: trading, set: {large: grant}}
  split: {from: trading, when: large > 0, set: {large: large - 1, small: small + 2}}
  merge: {from: trading, when: small >= 3, set: {small: small - 3, large: large + 1}}
  finish: {from: trading, to: closed}
