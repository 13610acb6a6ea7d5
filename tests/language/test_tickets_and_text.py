"""`ticket.ARG`, `sum(EFFECT.ARG)`, text comparisons and computed initial values."""

import pytest
from support.small_specs import Run, make_machine

from statebound.language.digest import compute_digest
from statebound.language.serialization import from_dict, to_dict

REFUNDS = """
params: {start: {type: int, default: 2}}
define: {pending: sum(refund.cents), double: start * 2}
fields: {paid: {type: int, initial: double + 1}, who: text}
effects:
  refund: {args: {cents: int, who: text}}
  fee: {args: {cents: int, who: text}}
events:
  ask:
    args: {cents: int}
    emit: {refund: {cents: args.cents, who: "r{args.cents}"}, fee: {cents: 1, who: f}}
  done: {by: world, settles: [refund, fee], set: {paid: paid + ticket.cents, who: ticket.who}}
"""


def test_each_ticket_carries_its_own_arguments():
    run = Run(REFUNDS).send("ask", cents=10).send("ask", cents=30)
    assert (run["paid"], run["sum(refund.cents)"]) == (5, 40)
    run.send("done", ticket="r:2:0")
    assert (run["paid"], run["who"], run["sum(refund.cents)"]) == (35, "r30", 10)
    run.send("done", ticket="r:1:1")
    assert (run["paid"], run["who"], run["sum(refund.cents)"]) == (36, "f", 10)


def test_a_stored_state_gets_its_sums_from_its_tickets_and_new_fields_from_its_params():
    run = Run(REFUNDS, start=7).send("ask", cents=10).send("ask", cents=30)
    digest = compute_digest(run.machine.spec)
    stored = to_dict(run.machine, run.state, "earlier")
    del stored["fields"]["paid"]
    assert from_dict(run.machine, stored, digest).values == run.state.values


def test_a_budget_called_ticket_keeps_its_name():
    run = Run("""
        fields: {n: int}
        budgets: {ticket: {limit: 9, unit: u, source: s, reconcile: exact}}
        effects: {call: {args: {used: int}}}
        events:
          ask: {spend: {ticket: 2}, emit: {call: {used: 5}}}
          done: {settles: call, set: {n: ticket.used}}
    """)
    assert run.send("ask").send("done", ticket="r:1:0")["n"] == 2


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("args.who if args.who != owner else 'self'", "self"),
        ("args.who if 'ann' == args.who else owner", "ann"),
        ("\"'a {n}' if n > 0 else 'b {n}' if owner in ['x', 'ann'] else 'c'\"", "b 0"),
        ("\"{owner if n == 0 else 'x'}!\"", "ann!"),
        ("retry if possible else stop", "retry if possible else stop"),
        ('"up if n else down"', "up if n else down"),
        ("see args.who for more", "see args.who for more"),
    ],
)
def test_values_for_text(value, expected):
    run = Run(f"""
        fields: {{n: int, owner: {{type: text, initial: ann}}, out: text}}
        events:
          go:
            args: {{who: text}}
            set:
              out: {value}
    """)
    assert run.send("go", who="ann")["out"] == expected


def test_a_waived_invariant_is_not_enforced_on_loading():
    body = "fields: {n: int}\ninvariants: {positive: n > 0}\n"
    run = Run(body)
    stored = to_dict(run.machine, run.state, "digest")
    with pytest.raises(ValueError, match="invariant positive"):
        from_dict(run.machine, stored, "digest")
    waived = make_machine(body + "waivers: {'invariant:positive': Known.}")
    assert from_dict(waived, stored, "digest") == run.state
