# violated:
format: 1
machine: checklist
doc: Six independent sign-offs. A reopened item must be possible to sign again.
fields: {legal: bool, security: bool, docs: bool, support: bool, finance: bool, product: bool, is_frozen: bool}
initial: open
statuses:
  open: {kind: active, waits: Teams sign when they are ready.}
  shipped: terminal
events:
  sign_legal: {by: human, when: not is_frozen, set: {legal: true}}
  sign_security: {by: human, set: {security: true}}
  sign_docs: {by: human, set: {docs: true}}
  sign_support: {by: human, set: {support: true}}
  sign_finance: {by: human, when: legal, set: {finance: true, is_frozen: true}}
  sign_product: {by: human, when: docs and support, set: {product: true}}
  terms_changed: {by: world, set: {legal: false, finance: false, is_frozen: false}}
  ship: {when: legal and security and finance and product, to: shipped}
