# violated:
format: 1
machine: weighted_chain
params: {n: {type: int, min: 1, default: 5000}}
fields: {big: int, mid: int, small: int}
initial: idle
statuses: {idle: active, run: active, done: terminal}
events:
  go: {from: idle, to: run, set: {big: n}}
  split_big: {from: run, when: big > 0, set: {big: big - 1, mid: mid + 3}}
  split_mid: {from: run, when: mid > 0, set: {mid: mid - 1, small: small + 4}}
  join: {from: run, when: small >= 9, set: {small: small - 9, mid: mid + 2}}
  work: {from: run, when: small > 0, set: {small: small - 1}}
stop:
  empty: {from: run, when: big + mid + small == 0, to: done}
