"""The lecture's reference values, through public calls."""

import html
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats

import bnpost as bp
from bnpost import lecture
from bnpost.lecture.showing import MODELS as PACKED

MODELS = Path(__file__).parent.parent / "models"
COIN = {"successes": 65, "failures": 35}
KNOWN = bp.Constraints(roots=["SEX", "SES"], leaves=["CP"])
SHARED = {("SEX", "PE"), ("SES", "PE"), ("SES", "CP"), ("IQ", "CP"), ("PE", "CP")}
BEST = SHARED | {("SES", "IQ"), ("PE", "IQ")}


@pytest.fixture(scope="module")
def fraud():
    return bp.load(MODELS / "fraud.toml")


@pytest.fixture(scope="module")
def ten():
    text = (
        "nnn 30-50 F; nnn 30-50 M; yyy >50 M; nnn 30-50 M; nyn <30 F; "
        "nnn <30 F; nnn >50 M; nny 30-50 F; nyn <30 M; nnn <30 F"
    )
    words = {"n": "no", "y": "yes", "F": "female", "M": "male"}
    rows = [
        [*map(words.get, flags), age, words[sex]]
        for flags, age, sex in map(str.split, text.split(";"))
    ]
    return pd.DataFrame(rows, columns=["Fraud", "Gas", "Jewelry", "Age", "Sex"])


@pytest.fixture(scope="module")
def seniors():
    return bp.read_cases(MODELS / "college_plans.csv", counts="count")


def test_the_spy():
    after = bp.bayes_rule(
        prior={"spy": 0.001, "local": 0.999}, likelihood={"spy": 0.9, "local": 0.01}
    )
    assert after["spy"] == approx(0.082645, abs=5e-7)


@pytest.mark.parametrize("prior", [bp.Beta(5, 5), bp.Density(lambda t: (t - t * t) ** 4)])
def test_the_coin_in_closed_form_and_by_quadrature(prior):
    coin = prior.update(**COIN)
    assert coin.mean == approx(coin.predict()[1])
    assert coin.mean == approx(0.636364, abs=5e-7)
    assert coin.variance == approx(0.00208473, abs=5e-9)
    assert prior.log_evidence(**COIN) == approx(-66.354268, abs=5e-7)
    assert list(prior.estimates(**COIN)["estimate"]) == approx([0.65, 0.636364], abs=5e-7)


def test_conjugate_priors_keep_their_form():
    assert bp.Beta(5, 5).update(**COIN) == bp.Beta(70, 40)
    mixture = bp.BetaMixture([bp.Beta(5, 5), bp.Beta(1, 9)]).update(**COIN)
    assert mixture.components == (bp.Beta(70, 40), bp.Beta(66, 44))
    die = bp.Dirichlet({"a": 1, "b": 1, "c": 1}).update({"a": 3})
    assert die.mean.to_numpy() == approx(stats.dirichlet([4, 1, 1]).mean())


def test_the_chain_rule(fraud):
    every = itertools.product(*fraud.states.values())
    cases = [dict(zip(fraud.states, case, strict=True)) for case in every]
    assert sum(map(fraud.probability, cases)) == approx(1, abs=1e-12)
    case = {"Fraud": "no", "Age": "30-50", "Sex": "female", "Gas": "no", "Jewelry": "yes"}
    assert fraud.probability(case) == approx(0.99999 * 0.4 * 0.5 * 0.99 * 0.002)


def test_the_fraud_structure(fraud):
    assert fraud.structure.independent("Age", "Fraud", given=[])
    assert not fraud.structure.independent("Age", "Fraud", given=["Jewelry"])
    with pytest.raises(bp.BnpostError, match="cycle"):
        bp.Structure([*fraud.structure.edges, ("Gas", "Fraud")])


def test_inference(fraud):
    jewelry = fraud.query("Fraud", given={"Jewelry": "yes"})
    assert jewelry.probability["yes"] == approx(0.000653174391619, abs=1e-15)
    given = {"Age": "30-50", "Sex": "male", "Gas": "yes", "Jewelry": "yes"}
    assert fraud.query("Fraud", given=given).probability["yes"] == approx(0.02439048, abs=5e-9)


def test_batches_equal_all_at_once(fraud, ten):
    prior = bp.BDe(fraud, 10)
    at_once = bp.fit(fraud.structure, ten, prior=prior)
    in_batches = bp.fit(fraud.structure, ten[:2], prior=prior).update(ten[2:])
    for name in fraud.variables:
        pd.testing.assert_frame_equal(at_once.table(name), in_batches.table(name))


def test_states_are_exclusive_and_exhaustive(ten):
    assert bp.read_cases(ten).summary().loc["Age", "states"] == 3
    with pytest.raises(bp.BnpostError, match="'male'"):
        bp.read_cases(ten, states={"Sex": ["male", "female", "male"]})
    with pytest.raises(bp.BnpostError, match=">50"):
        bp.read_cases(ten, states={"Age": ["<30", "30-50"]})


def test_a_prior_network(fraud, ten):
    rivals = {"S1": fraud.structure, "S2": [*fraud.structure.edges, ("Age", "Gas")]}
    found = bp.compare(rivals, ten, prior=bp.BDe(fraud, 10))["probability"]
    assert found.to_dict() == approx({"S1": 0.2582, "S2": 0.7418}, abs=5e-5)


@pytest.mark.parametrize(("size", "dags"), list(enumerate([1, 3, 25, 543, 29_281], 1)))
def test_the_number_of_structures(size, dags):
    one = pd.DataFrame({name: pd.Categorical(["H"], ["H", "T"]) for name in "ABCDE"[:size]})
    assert bp.learn(one, prior=bp.BDeu(1)).structures(1)["probability"].iloc[0] == approx(1 / dags)


def test_two_coins():
    tosses = map(list, ["TT", "TH", "HT", "HT", "TH", "HT", "TH", "TH", "HT", "HT"])
    rivals = {
        name: bp.load(MODELS / f"two_coins_{name}.toml") for name in ("independent", "linked")
    }
    found = bp.compare(rivals, pd.DataFrame(tosses, columns=["X1", "X2"]), prior=bp.BDeu(1))[
        "probability"
    ]
    assert found.to_dict() == approx({"independent": 0.024587, "linked": 0.975413}, abs=5e-7)


def test_college_plans(seniors):
    post = bp.learn(seniors, prior=bp.BDeu(5), constraints=KNOWN)
    every = post.structures(10_000)
    assert (seniors.n, len(every)) == (10_318, 768)
    assert set(post.best.edges) == set(post.select(1).best.edges) == BEST
    assert set(every["edges"].iloc[1]) == SHARED | {("SES", "IQ"), ("IQ", "PE")}
    assert list(every["log_evidence"][:2]) == approx([-45652.7269, -45698.6040], abs=5e-5)
    second = post.select(2).structures(5)["probability"].iloc[-1]
    assert [second, every["probability"].iloc[1]] == approx([1.19e-20] * 2, rel=5e-3, abs=0)
    assert bp.log_evidence(post.best, seniors, prior=bp.K2()) == approx(-45579.0025, abs=5e-5)


def test_college_plans_with_a_hidden_variable():
    cases = bp.read_cases(MODELS / "college_plans.csv", counts="count", hidden={"H": 2})
    edges = [*sorted(SHARED), ("H", "SES"), ("H", "IQ"), ("PE", "IQ")]
    with pytest.warns(bp.BnpostWarning, match="Cheeseman"):
        assert bp.log_evidence(edges, cases, prior=bp.BDeu(5)) == approx(-45628.3, abs=1)


@pytest.mark.parametrize(("trial", "forward", "back"), [(0, 0.5, 0.5), (5, 0, 1)])
def test_only_experiments_tell_cause_from_effect(trial, forward, back):
    pairs = pd.DataFrame({"X": list("aabb"), "Y": list("cdcd")})
    parts = [
        pairs.assign(n=np.array([4, 1, 1, 4]) * size, forced=forced)
        for size, forced in ((20, ""), (trial * 4, "X"))
    ]
    post = bp.learn(
        bp.read_cases(pd.concat(parts), counts="n", interventions="forced"), prior=bp.BDeu(1)
    )
    assert post.effect("Y", cause="X").no_path == approx(forward, abs=1e-6)
    assert post.effect("X", cause="Y").no_path == approx(back, abs=1e-6)


def test_the_packaged_inputs_are_the_examples():
    packed = list(PACKED.iterdir())
    assert packed
    assert all(path.read_bytes() == (MODELS / path.name).read_bytes() for path in packed)


@pytest.mark.filterwarnings("error::bnpost.BnpostWarning")
@pytest.mark.slow
def test_the_page_computes_every_value(tmp_path):
    page = html.unescape(lecture.write(tmp_path / "lecture.html").read_text(encoding="utf-8"))
    values = """0.082645 0.636364 0.00208473 −66.354268 0.000653174391619 0.02439048 0.2582 0.7418
        29,281 0.024587 0.975413 768 −45,652.73 −45,698.60 −45,579.00 −45,62 50.0%"""
    assert [value for value in values.split() if value not in page] == []
    assert "probability 1.19 × 10⁻²⁰" in page
    assert "passes all" in page
