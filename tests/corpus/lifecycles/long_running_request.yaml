# violated:
# source: https://github.com/modelcontextprotocol/modelcontextprotocol
format: 1
machine: long_running_request
doc: A request that runs as a task and may ask its requestor for input. Deletion after the time to live is left out.
fields:
  inputs: log
  result: data
initial: working
statuses:
  working: active
  input_required: parked
  completed: terminal
  failed: terminal
  cancelled: terminal
effects:
  request_input:
    args: {question: data}
events:
  need_input:
    from: working
    args: {question: data}
    to: input_required
    emit:
      request_input: {question: args.question}
  give_input: {by: human, from: input_required, args: {input: data}, to: working, append: {inputs: args.input}}
  complete: {from: any, args: {result: data}, to: completed, set: {result: args.result}}
  fail: {from: any, args: {error: data}, to: failed, set: {result: args.error}}
  cancel: {by: human, from: any, to: cancelled}
invariants:
  only_the_requestor_cancels: {when: status == cancelled, then: by == human}
scenarios:
  cancelled_stays_cancelled:
    steps:
      - cancel
      - {send: complete, args: {result: 1}, refused: terminal}
      - {send: cancel, refused: terminal}
