"""Structural EM, and the posterior over structures, when cells are missing or hidden."""

import joblib
import numpy as np
import pandas as pd
import pytest
from brute import all_dags, random_frame
from completions import Completions, frame_of, holed

import bnpost as bp
from bnpost.models.tables.missing import dag_moves, joint, structural_em
from bnpost.models.tables.missing.circuit import TooEntangledError

pytestmark = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")


def gap(post, expected):
    return (post.edge_probabilities() - expected).abs().to_numpy().max()


@pytest.mark.parametrize(("seed", "size"), [(0, 3), (1, 4)])
@pytest.mark.slow
def test_the_posterior_is_the_sum_over_completions(seed, size):
    frame = holed(seed, 20, 7, size=size)
    post, exact = bp.learn(frame, seed=seed, draws=150, prior=bp.BDeu(1)), Completions(frame)
    assert post.method == "mcmc"
    assert gap(post, exact.edge_probabilities()) < 0.03
    structures = exact.structures()
    for edges, evidence, probability in post.structures(5).itertuples(index=False):
        assert probability == pytest.approx(structures[tuple(sorted(edges))], rel=0.15)
        assert evidence == pytest.approx(bp.log_evidence(edges, frame, prior=bp.BDeu(1)), abs=1e-3)
    assert structures[tuple(sorted(post.best.edges))] > 0.9 * max(structures.values())
    for word in ("missing at random", "MCMC", "Cheeseman-Stutz", "probability is an estimate"):
        assert any(word in note for note in post.notes)


def test_answers_average_over_structures_and_completions():
    states = dict.fromkeys("ABC", "ab")
    rows = ["aaa", "aab", "bbb", "bba", "a?a", "?bb", "aa?", "b??", "aaa"]

    def total(words):
        exact = Completions(frame_of(states, words))
        return sum(np.exp(exact.log_evidence(edges)) for edges in all_dags(tuple(states)))

    answer = bp.learn(frame_of(states, rows), draws=150, prior=bp.BDeu(1)).query(
        "B", given={"A": "a"}
    )
    expected = total([*rows, "aa?"]) / total([*rows, "a??"])
    assert answer.probability["a"] == pytest.approx(expected, abs=0.015)


def test_knowledge_and_experiments_hold():
    frame = frame_of(
        dict.fromkeys("ABC", "ab"),
        ["aaa", "bbb", "aaa", "bbb", "abb", "baa", "?ba", "a?a", "b?b", "?a?", "aab"],
    )
    set_by = ["", "", "A", "A", "B", "B", "B", "", "A", "", "C"]
    post = bp.learn(
        bp.read_cases(frame.assign(set=set_by), interventions="set"),
        constraints=bp.Constraints(forbidden=[("C", "A")]),
        structure_prior=bp.StructurePrior(expert=[], penalty=0.7),
        draws=150,
        prior=bp.BDeu(1),
    )
    expected = Completions(frame, 1, set_by).edge_probabilities(
        lambda edges: -np.inf if ("C", "A") in edges else -0.7 * len(edges)
    )
    assert gap(post, expected) < 0.03


def test_a_column_that_is_mostly_missing_is_rewired_with_its_cells():
    frame = random_frame(4, 18, size=3, most_states=2, density=1, alpha=0.3)
    frame.loc[6:, "V1"] = None
    assert (
        gap(bp.learn(frame, draws=100, prior=bp.BDeu(1)), Completions(frame).edge_probabilities())
        < 0.04
    )


def test_rewiring_crosses_where_filled_cells_hold_the_graph_in_place():
    # A leaf's missing cells sum out, so its parents depend only on the rows that show it.
    frame = random_frame(1, 1500, size=3, most_states=3, density=0)
    known = bp.Constraints(roots=["V0", "V1"])
    prior = bp.BDeu(30)
    expected = bp.learn(frame[:30], constraints=known, prior=prior).edge_probabilities()
    frame.loc[30:, "V2"] = None
    assert 0.2 < expected.loc["V0", "V2"] < 0.8
    assert gap(bp.learn(frame, constraints=known, prior=prior, draws=120), expected) < 0.08


def test_cells_are_drawn_one_at_a_time_under_graphs_too_dense_for_elimination(monkeypatch):
    def refuse(cases, layout):
        raise TooEntangledError

    monkeypatch.setattr(joint, "plan_all", refuse)
    frame = holed(0, 20, 7, size=3)
    assert (
        gap(bp.learn(frame, draws=150, prior=bp.BDeu(1)), Completions(frame).edge_probabilities())
        < 0.04
    )


@pytest.mark.slow
def test_the_sampler_for_wide_tables_has_the_same_target(monkeypatch):
    monkeypatch.setattr(dag_moves, "_EXACT_SIZES", range(0))
    frame = holed(1, 20, 7)
    post = bp.learn(frame, draws=250, prior=bp.BDeu(1))
    assert gap(post, Completions(frame).edge_probabilities()) < 0.06
    assert any("candidate parent sets" in note for note in post.notes)


def test_a_limit_on_parents_is_named(monkeypatch):
    monkeypatch.setattr(structural_em, "_CHEAP_CELLS", 4)
    monkeypatch.setattr(structural_em, "_MOST_CELLS", 4)
    frame = holed(0, 500, 20, most_states=2, density=1)
    with pytest.warns(bp.BnpostWarning, match="limit on parents was set to 1"):
        children = [child for _, child in bp.search(frame, prior=bp.BDeu(1)).edges]
    assert len(children) == len(set(children))
    assert any(
        "limit on parents was set to 1" in note
        for note in bp.learn(frame, draws=20, prior=bp.BDeu(1)).notes
    )


def test_only_the_seed_changes_the_result():
    frame = holed(0, 30, 30)
    first = bp.learn(frame, seed=3, draws=20, prior=bp.BDeu(1)).edge_probabilities()
    with joblib.parallel_config(n_jobs=1):
        again = bp.learn(
            frame.iloc[::-1, ::-1], seed=3, draws=20, prior=bp.BDeu(1)
        ).edge_probabilities()
    pd.testing.assert_frame_equal(first, again, check_like=True)
    assert not first.equals(
        bp.learn(frame, seed=4, draws=20, prior=bp.BDeu(1)).edge_probabilities()
    )


@pytest.mark.parametrize("seed", range(3))
def test_search_finds_the_best_evidence(seed):
    frame = holed(seed, 300, 300, size=3, density=0.7)
    best = max(bp.log_evidence(edges, frame, prior=bp.BDeu(1)) for edges in all_dags(tuple(frame)))
    assert bp.log_evidence(
        bp.search(frame, seed=seed, prior=bp.BDeu(1)), frame, prior=bp.BDeu(1)
    ) == pytest.approx(best, abs=0.05)


def test_search_does_as_well_as_on_complete_cases_when_no_row_is_complete():
    whole = random_frame(2, 3000, size=8, density=0.3, alpha=0.5)
    frame = whole.mask(np.arange(3000)[:, np.newaxis] % 8 == np.arange(8))
    assert frame.dropna().empty
    best = bp.log_evidence(
        bp.search(whole, method="exact", prior=bp.BDeu(1)), whole, prior=bp.BDeu(1)
    )
    assert bp.log_evidence(bp.search(frame, prior=bp.BDeu(1)), whole, prior=bp.BDeu(1)) > best - 5


def test_search_keeps_to_the_constraints():
    frame = holed(0, 300, 200, density=1)
    known = bp.Constraints(required=[("V3", "V0")], roots=["V1"], max_parents=1)
    edges = bp.search(frame, constraints=known, prior=bp.BDeu(1)).edges
    children = [child for _, child in edges]
    assert ("V3", "V0") in edges
    assert "V1" not in children
    assert len(children) == len(set(children))


def test_search_finds_a_hidden_common_cause():
    rng = np.random.default_rng(0)
    noisy = (rng.random((2000, 1)) < 0.4) ^ (rng.random((2000, 5)) < 0.15)
    cases = bp.read_cases(pd.DataFrame(noisy, columns=[*"ABCDE"]), hidden={"H": 2})
    assert {frozenset(edge) for edge in bp.search(cases, prior=bp.BDeu(1)).edges} == {
        frozenset(("H", name)) for name in "ABCDE"
    }


@pytest.mark.parametrize("method", ["orders", "hill-climb"])
def test_search_gives_its_method_and_restarts_to_every_round(monkeypatch, method):
    asked, find = set(), structural_em.find

    def spy(*problem, **options):
        asked.add((options["method"], options["restarts"]))
        return find(*problem, **options)

    monkeypatch.setattr(structural_em, "find", spy)
    frame = holed(0, 300, 300, size=3, density=0.7)
    found = bp.search(frame, method=method, restarts=5, prior=bp.BDeu(1))
    assert asked == {(method, 5)}
    best = bp.log_evidence(bp.search(frame, prior=bp.BDeu(1)), frame, prior=bp.BDeu(1))
    assert bp.log_evidence(found, frame, prior=bp.BDeu(1)) == pytest.approx(best, abs=0.05)
