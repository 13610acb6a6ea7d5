"""The verdicts on random finite families agree with an exhaustive search of their real trees."""

from collections import Counter

from support.families import TreeSearch, generate_family, load_family

from statebound.verify.check import check

CHECK_IDS = ("children_in_budget", "children_finish", "bounded_depth", "values_in_range")


def compare_with_trees(seed, max_states):
    """Assert that the verdicts agree with the trees, and count what was compared."""
    root = load_family(**generate_family(seed))
    report, search = check(root), TreeSearch(root, max_states)
    counts = Counter(states=search.state_count, truncated=len(search.truncated))
    reports = {root.path: report, **report.descendants}
    verdicts = {
        (machine.spec.name, result.id): result.verdict
        for machine in root.list_family()
        for result in reports[machine.path].checks
    }
    for machine in root.list_family():
        name, names = machine.spec.name, [member.spec.name for member in machine.list_family()]

        def is_proved_in_family(id, names=names):
            return all(verdicts.get((member, id), "proved") == "proved" for member in names)

        is_within_limit = all(map(is_proved_in_family, ("children_in_budget", "budgets_hold")))
        if is_within_limit:
            assert (name, "overspend") not in search.faults
        counts["within limit"] += is_within_limit
        counts["overspend"] += (name, "overspend") in search.faults
        for id in CHECK_IDS if machine.spec.children else ():
            verdict, is_found = verdicts[name, id], (name, id) in search.faults
            counts[f"{id} {verdict}"] += 1
            assert verdict != "unknown", (name, id)
            if verdict == "proved" and (id != "children_in_budget" or is_within_limit):
                assert not is_found, (name, id)
            # The search stops at a child that cannot be created or that repeats an ancestor.
            cutoffs = {"values_in_range", "bounded_depth"} - {id}
            is_complete = name not in search.truncated and all(map(is_proved_in_family, cutoffs))
            if verdict == "violated":
                assert is_found or not is_complete, (name, id)
                counts[f"{id} found"] += is_found
    return counts


def test_verdicts_agree_with_real_trees():
    counts = sum((compare_with_trees(seed, max_states=1500) for seed in range(1, 11)), Counter())
    assert counts["within limit"] and counts["overspend"]
    for id in CHECK_IDS[:3]:
        assert counts[f"{id} proved"] and counts[f"{id} found"], id
