from support.loader_fuzzing import fuzz_loader


def test_a_mutated_spec_loads_or_gives_errors():
    assert 30 < fuzz_loader(seed=0, count=1000) < 400
