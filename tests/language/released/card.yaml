format: 1
machine: card
doc: A task card on a board. Every cycle it can get into stops at a human decision.

params:
  rework_max_rounds: {type: int, min: 1, default: 4}
  recover_wedged: {type: bool, default: false}

fields:
  delivery_round: {type: int, min: 0, evidence: true}
  loop_hold_round: {type: int, min: 0, evidence: true, doc: The round at which this epoch began.}
  review_retry: {type: int, min: 0, max: 3}
  route_misses: {type: int, min: 0, max: 3}
  admission_failures: {type: int, min: 0, max: 5}
  dispatch_failures: {type: int, min: 0, max: 3}
  recoveries: {type: int, min: 0, max: 3}
  owned: bool
  fault: [none, worker_lost, replay_failed]
  blocked_reason: [none, decision, resource, external]
  loop_hold_e_code: [none, E2]

define:
  rounds_this_epoch: delivery_round - loop_hold_round

initial: todo
statuses:
  todo: active
  in_progress: active
  in_review: active
  awaiting: parked
  blocked: parked
  done: terminal
  cancelled: terminal

effects:
  hold_card:
    args: {question: text}
  retry_admission:
    args: {after_seconds: {type: int, min: 0}}

events:
  assign: {from: todo, when: not owned, set: {owned: true, route_misses: 0}}
  route_missed: {from: todo, when: not owned, set: {route_misses: route_misses + 1}}
  admission_failed:
    from: todo
    cases:
      - when: owned and 2 <= admission_failures < 4
        set: {admission_failures: admission_failures + 1}
        emit:
          retry_admission:
            after_seconds: backoff(admission_failures - 2, 60, 3600)
      - when: owned
        set: {admission_failures: admission_failures + 1}
  claim: {from: todo, when: owned, to: in_progress, set: {admission_failures: 0}}
  dispatch_failed: {from: in_progress, to: todo, set: {dispatch_failures: dispatch_failures + 1}}
  worker_lost: {from: in_progress, set: {fault: worker_lost}}
  crashed:
    from: in_progress
    cases:
      - {when: recoveries < 3, set: {recoveries: recoveries + 1}}
      - {set: {fault: replay_failed}}
  ask: {from: in_progress, to: awaiting}
  submit: {from: in_progress, to: in_review, set: {dispatch_failures: 0, recoveries: 0, review_retry: 0}}
  review_failed: {from: in_review, set: {review_retry: review_retry + 1}}
  reject: {from: in_review, to: todo, set: {delivery_round: delivery_round + 1}}
  approve: {from: in_review, to: done}
  comment: {by: world}
  answer: {by: human, from: awaiting, to: in_progress}
  block: {by: human, from: [todo, in_progress, in_review, awaiting], to: blocked, set: {blocked_reason: decision}}
  resume:
    by: human
    from: blocked
    to: todo
    set:
      loop_hold_round: delivery_round
      blocked_reason: none
      loop_hold_e_code: none
      fault: none
      review_retry: 0
      route_misses: 0
      admission_failures: 0
      dispatch_failures: 0
      recoveries: 0
  cancel: {by: human, to: cancelled}

stop:
  rework_loop:
    when: rounds_this_epoch >= rework_max_rounds
    to: blocked
    set: {blocked_reason: decision, loop_hold_e_code: E2, loop_hold_round: delivery_round}
    emit:
      hold_card: {question: "E2: rejected {rounds_this_epoch} times. Is the acceptance baseline right?"}
  review_loop:
    when: review_retry >= 3
    to: blocked
    set: {blocked_reason: decision, loop_hold_round: delivery_round}
    emit:
      hold_card: {question: "The review never reached a verdict. Who decides?"}
  route_loop:
    when: route_misses >= 3
    to: blocked
    set: {blocked_reason: decision, loop_hold_round: delivery_round}
    emit:
      hold_card: {question: "Routing never assigned this card. Who owns it?"}
  admission_loop:
    when: admission_failures >= 5
    to: blocked
    set: {blocked_reason: external, loop_hold_round: delivery_round}
    emit:
      hold_card: {question: "Admission failed five times in a row."}
  dispatch_loop:
    when: dispatch_failures >= 3
    to: blocked
    set: {blocked_reason: resource, loop_hold_round: delivery_round}
    emit:
      hold_card: {question: "Dispatch failed three times."}
  worker_fault:
    when: fault != none
    to: blocked
    set: {blocked_reason: resource, loop_hold_round: delivery_round}
    emit:
      hold_card: {question: "The worker cannot go on: {fault}."}

alarms:
  route_window: {when: status == todo and not owned, after: 30m, fire: route_missed}
  turn_bound: {when: status == in_progress, after: 30m}
  wedged: {when: status == in_progress and recover_wedged, after: 30m, fire: crashed}
  held: {when: status == blocked}
  awaiting_answer: {when: status == awaiting}
  clarification_late: {when: status == blocked and blocked_reason == decision, after: 120m}
  clarification_breached: {when: status == blocked and blocked_reason == decision, after: 1440m}

invariants:
  rework_is_bounded: 0 <= rounds_this_epoch <= rework_max_rounds
  blocked_names_its_reason: {when: status == blocked, then: blocked_reason != none}
  awaiting_only_from_in_progress:
    when: status == awaiting and old(status) != awaiting
    then: old(status) == in_progress
  only_a_human_cancels: {when: status == cancelled, then: by == human}
  only_approval_closes: {when: status == done, then: event == approve}
  every_hold_asks_once:
    when: by != human
    then: emitted(hold_card) == (status == blocked and old(status) != blocked)
  a_hold_marks_its_round: {when: emitted(hold_card), then: loop_hold_round == delivery_round}
  the_e_code_names_a_rework_hold: (loop_hold_e_code == E2 and status == blocked) == (reason == rework_loop)
  resume_starts_a_fresh_epoch: {when: event == resume, then: status == todo and rounds_this_epoch == 0}

possible:
  done_after_a_hold: status == done and loop_hold_round > 0

scenarios:
  second_rejection_parks:
    params: {rework_max_rounds: 2}
    steps:
      - assign
      - claim
      - submit
      - reject
      - claim
      - submit
      - {send: reject, expect: status == blocked and reason == rework_loop and loop_hold_round == 2}
      - {send: claim, refused: wrong_status}
      - {send: resume, expect: status == todo and delivery_round == 2}
  fifth_admission_failure_parks:
    steps:
      - assign
      - {repeat: 4, steps: [{send: admission_failed, expect: status == todo}]}
      - {send: admission_failed, expect: status == blocked and blocked_reason == external}
