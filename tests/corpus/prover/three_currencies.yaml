# violated:
format: 1
machine: three_currencies
doc: Only a weighted sum of three counters falls.
params:
  grant: {type: int, min: 0, default: 6}
fields: {gold: int, silver: int, copper: int}
initial: opening
statuses: {opening: active, trading: active, closed: terminal}
events:
  fund: {from: opening, to: trading, set: {gold: grant}}
  break_gold: {from: trading, when: gold > 0, set: {gold: gold - 1, silver: silver + 7}}
  break_silver: {from: trading, when: silver > 0, set: {silver: silver - 1, copper: copper + 11}}
  buy_gold: {from: trading, when: copper >= 78, set: {copper: copper - 78, gold: gold + 1}}
  finish: {from: trading, to: closed}
