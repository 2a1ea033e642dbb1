"""Influence diagrams, held to brute force, to pyAgrum, and to closed forms."""

import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

import bnpost as bp
from bnpost.cli.commands import app

ROOT = Path(__file__).parent.parent
OIL = ROOT / "models" / "oil.toml"
YES_NO = ["yes", "no"]


def random_diagram(seed, size=7):
    """Return a network's arguments, decisions and utilities. Some decisions set nothing."""
    rng = np.random.default_rng(seed)
    names = [f"V{i}" for i in rng.permutation(size)]
    turns = sorted(rng.choice(size, rng.integers(1, 4), replace=False))
    states = {name: [f"s{k}" for k in range(rng.integers(2, 4))] for name in names}
    parents, tables, decisions = {}, {}, []
    for place, name in enumerate(names):
        earlier = rng.permutation(list(tables)).tolist()
        if place in turns:
            decisions.append(bp.Decision(name, states[name], earlier[: rng.integers(3)]))
            if rng.random() < 0.4:
                continue
        parents[name] = rng.permutation(earlier).tolist()[: rng.integers(3)]
        shape = [len(states[each]) for each in (*parents[name], name)]
        table = rng.dirichlet(np.ones(shape[-1]), shape[:-1])
        table[table < 0.1] = 0
        tables[name] = table / table.sum(-1, keepdims=True)
    utilities = []
    for decision in [*decisions, None]:
        scope = rng.choice(names, rng.integers(1, 3), replace=False).tolist()
        scope = list(dict.fromkeys([*scope, decision.name] if decision else scope))
        utilities.append(bp.Utility(scope, rng.normal(0, 10, [len(states[v]) for v in scope])))
    return ({name: states[name] for name in tables}, parents, tables), decisions, utilities


def brute_force(model, decisions, utilities):
    """Sum and maximise over the whole joint table. Return the first decision's options' worth."""
    states, parents, tables = model
    chosen = [each.name for each in decisions]
    sizes = {name: len(each) for name, each in states.items()}
    sizes |= {each.name: len(each.options) for each in decisions}
    order = list(dict.fromkeys([*(v for d in decisions for v in (*d.knows, d.name)), *sizes]))

    def spread(table, scope):
        axes = list(range(len(order)))
        ones = np.ones([sizes[v] for v in order])
        return np.einsum(table, [order.index(v) for v in scope], ones, axes, axes)

    worth = sum(spread(each.values, each.variables) for each in utilities)
    for name in tables.keys() - chosen:
        worth = worth * spread(tables[name], [*parents[name], name])
    for name in reversed(order):
        if name == chosen[0]:
            first = worth
        worth = worth.max(-1) if name in chosen else worth.sum(-1)
    return float(worth), first


def solved(model, decisions, utilities):
    return bp.InfluenceDiagram(bp.Network(*model), decisions, utilities)


def earned_in_pyagrum(gum, policy, model, decisions, utilities):
    """Give each decision the policy for its table, and let pyAgrum infer in that network."""
    states, parents, tables = (dict(each) for each in model)
    for each in decisions:
        best = policy.table(each.name)["best"]
        states[each.name], parents[each.name] = each.options, [*filter(None, best.index.names)]
        shape = [len(states[name]) for name in (*parents[each.name], each.name)]
        tables[each.name] = np.full(shape, 1 / shape[-1])
        for key, option in best.items():
            row = tuple(int(state[1]) for state in np.ravel(key)) if parents[each.name] else ()
            tables[each.name][row] = np.eye(shape[-1])[int(option[1])]
    network = gum.BayesNet()
    for name, each in states.items():
        network.add(name, len(each))
    for name, table in tables.items():
        for parent in reversed(parents[name]):
            network.addArc(parent, name)
        network.cpt(name).fillWith(table.ravel().tolist())
    total = 0
    for each in utilities:
        engine = gum.LazyPropagation(network)
        engine.addJointTarget(set(each.variables))
        joint = engine.jointPosterior(set(each.variables)).reorganize([*each.variables[::-1]])
        total += (joint.toarray() * each.values).sum()
    return total


@pytest.mark.slow
def test_two_hundred_random_diagrams_equal_brute_force_and_pyagrum(tmp_path):
    gum = pytest.importorskip("pyagrum")
    missed = []
    for seed in range(200):
        diagram = solved(*(parts := random_diagram(seed)))
        policy, (value, first) = diagram.solve(), brute_force(*parts)
        assert policy.expected_utility.value == pytest.approx(value, abs=1e-9), seed
        table = policy.table()
        worth = table.iloc[:, :-3].mul(table["share"], axis=0)
        rows = first.reshape(-1, first.shape[-1])
        np.testing.assert_allclose(worth, rows[rows.any(axis=1)], atol=1e-9)
        engine = gum.ShaferShenoyLIMIDInference(
            gum.loadID(str(diagram.save(tmp_path / "a.bifxml")))
        )
        engine.makeInference()
        if abs(engine.MEU()["mean"] - value) > 1e-9:
            # pyAgrum 3.3.1 now and then misses the best policy. Its own inference shows that.
            missed.append(seed)
            assert (
                engine.MEU()["mean"]
                < earned_in_pyagrum(gum, policy, *parts)
                == pytest.approx(value)
            )
    assert len(missed) <= 4


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_information_is_worth_the_difference_of_two_diagrams(seed):
    model, decisions, utilities = random_diagram(seed)
    turn = seed % len(decisions)
    own, later = decisions[turn], {each.name for each in decisions[turn:]}
    for name in model[0]:  # These are listed with causes first.
        if name not in {each.name for each in decisions} and later & {*model[1][name]}:
            later.add(name)
    diagram = solved(model, decisions, utilities)
    for name in sorted(model[0].keys() - {each.name for each in decisions}):
        if name in later:
            with pytest.raises(bp.BnpostError, match=f"cannot know '{name}'"):
                diagram.value_of_information(name, before=own.name)
            continue
        informed = list(decisions)
        informed[turn] = bp.Decision(own.name, own.options, [*own.knows, name])
        gain = (
            brute_force(model, informed, utilities)[0] - brute_force(model, decisions, utilities)[0]
        )
        assert diagram.value_of_information(name, before=own.name).value == pytest.approx(
            gain, abs=1e-9
        )


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(["toml", "xdsl", "bifxml", "net", "toml.gz"]))
def test_a_diagram_survives_each_format(tmp_path_factory, seed, ending):
    diagram = solved(*random_diagram(seed))
    loaded = bp.load_diagram(diagram.save(tmp_path_factory.mktemp("diagrams") / f"a.{ending}"))
    before, after = diagram.solve(), loaded.solve()
    assert after.decisions == before.decisions
    for name in before.decisions:
        pd.testing.assert_frame_equal(after.table(name), before.table(name))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_following_choose_earns_the_expected_utility(seed):
    model, decisions, utilities = random_diagram(seed, size=5)
    policy, (states, parents, tables) = solved(model, decisions, utilities).solve(), model
    states = states | {each.name: list(each.options) for each in decisions}
    codes = pd.DataFrame(np.ndindex(*map(len, states.values())), columns=list(states))
    chance = np.ones(len(codes))
    for name in tables.keys() - {*policy.decisions}:
        chance *= tables[name][tuple(codes[v] for v in (*parents[name], name))]
    codes, chance = codes[chance > 0], chance[chance > 0]
    worlds = "s" + codes.astype(str)
    followed = (policy.choose(worlds) == worlds[policy.decisions]).all(axis=1)
    utility = sum(each.values[tuple(codes[v] for v in each.variables)] for each in utilities)
    assert (chance * utility)[followed].sum() == pytest.approx(policy.expected_utility.value)


def test_the_oil_wildcatter():
    diagram = bp.load_diagram(OIL)
    policy = diagram.solve()
    assert policy.table("Test").iloc[0, :3].tolist() == [
        pytest.approx(22.5),
        pytest.approx(20),
        "yes",
    ]
    drill = policy.table("Drill")
    assert drill["best"].tolist() == ["yes", "yes", "no", "yes"]
    assert drill["share"].tolist() == pytest.approx([0.24, 0.35, 0.41, 0])
    assert drill.loc[("yes", "closed"), "yes"] == pytest.approx(77.5)
    assert policy.value_of_knowing_model.value == 0
    assert diagram.solve({"Test": "no"}).expected_utility.value == pytest.approx(20)
    assert diagram.solve({"Oil": "wet"}).expected_utility.value == pytest.approx(50)
    assert diagram.value_of_information("Oil").value == pytest.approx(55 - 22.5)

    rows = pd.DataFrame({"Pattern": ["diffuse", "open", None]}, index=[7, 7, 2])
    expected = pd.DataFrame({"Test": "yes", "Drill": ["no", "yes", "yes"]}, index=rows.index)
    pd.testing.assert_frame_equal(policy.choose(rows), expected)
    assert policy.choose(pd.DataFrame({"Oil": ["dry"]}))["Drill"].isna().all()
    with pytest.raises(bp.BnpostError, match="Row 7 is impossible"):
        policy.choose(rows.assign(Test="no"))


def test_past_a_threshold_the_policy_changes():
    model, decisions, utilities = random_diagram(2)
    before = solved(model, decisions, utilities)
    found, tables = before.sensitivity(), model[2]
    assert len(found) > 3

    def plan(diagram):
        policy = diagram.solve()
        return [
            policy.table(name).query("share > 0")["best"].to_dict() for name in policy.decisions
        ]

    for each in found.head(8).itertuples():
        row = tuple(int(part[-1]) for part in each.row.split(", ") if part)
        for step in (-1e-4, 1e-4):
            value = each.threshold + step * np.sign(each.threshold - each.probability)
            table = tables[each.variable].copy()
            table[row] *= (1 - value) / (1 - each.probability)
            table[(*row, int(each.state[1]))] = value
            after = solved((*model[:2], tables | {each.variable: table}), decisions, utilities)
            assert (plan(after) != plan(before)) == (step > 0)


def test_a_gate_has_thresholds_too():
    decisions = [bp.Decision("Water")]
    diagram = bp.InfluenceDiagram(LAWN, decisions, [GREEN, bp.Utility("Water", [-0.365, 0])])
    found = diagram.sensitivity().set_index("row")["threshold"]
    # Watering adds its strength times the chance that no rain wets the lawn.
    assert found["Water=yes alone"] == pytest.approx(0.365 / (1 - 0.3 * 0.9), abs=1e-6)


UMBRELLA = """
node Weather { states = ("sunny" "rainy"); }
node Forecast { states = ("sunny" "cloudy" "rainy"); }
decision Umbrella { states = ("take" "leave"); }
utility U { }
potential (Weather) { data = (0.7 0.3); }
potential (Forecast | Weather) { data = ((0.7 0.2 0.1) (0.15 0.25 0.6)); }
potential (Umbrella | Forecast) { }
potential (U | Weather Umbrella) { data = ((20 100) (70 0)); }
"""
VENTURE = """<smile><nodes>
<cpt id="Luck"><state id="good"/><state id="bad"/><probabilities>0.2 0.8</probabilities></cpt>
<decision id="Invest"><state id="yes"/><state id="no"/></decision>
<utility id="Gain"><parents>Invest Luck</parents><utilities>100 -50 5 5</utilities></utility>
<utility id="Fun"><parents>Invest</parents><utilities>4 0</utilities></utility>
<mau id="All"><parents>Gain Fun</parents><weights>2 10</weights></mau>
</nodes></smile>"""


def read(folder, text, ending):
    (path := folder / f"diagram.{ending}").write_text(text)
    return bp.load_diagram(path)


def test_files_of_other_programs(tmp_path):
    assert read(tmp_path, UMBRELLA, "net").solve().expected_utility.value == pytest.approx(77)
    blind = read(tmp_path, UMBRELLA.replace("Umbrella | Forecast", "Umbrella"), "net")
    assert blind.solve().expected_utility.value == pytest.approx(70)
    assert blind.value_of_information("Forecast").value == pytest.approx(7)
    options = read(tmp_path, VENTURE, "xdsl").solve().table().iloc[0, :2]
    assert options.tolist() == pytest.approx([2 * (20 - 40) + 10 * 4, 2 * 5])
    with pytest.warns(bp.BnpostWarning, match="order of the decisions.*'Umbrella', 'Hat'"):
        read(tmp_path, UMBRELLA + 'decision Hat { states = ("on" "off"); }', "net")
    with pytest.raises(bp.BnpostError, match="load_diagram"):
        bp.load(OIL)
    with pytest.raises(bp.BnpostError, match=r"no decisions. Open it with bp.load"):
        bp.load_diagram(ROOT / "models" / "fraud.toml")


@pytest.mark.parametrize(
    ("text", "ending", "message"),
    [
        (
            UMBRELLA.replace(
                "(Weather) { data = (0.7 0.3)", "(Weather | Umbrella) { data = (1 0 1 0)"
            ),
            "net",
            "cycle: .*Umbrella",
        ),
        (UMBRELLA.replace("20 100", "20 inf"), "net", "line 9: .*Umbrella=leave.*not finite"),
        (UMBRELLA.replace("20 100", "20 much"), "net", "'much', not a finite number"),
        (UMBRELLA.replace("Umbrella | Forecast", "Umbrella | U"), "net", "cycle"),
        (VENTURE.replace("<weights>2 10</weights>", "<expressions/>"), "xdsl", "<mau> node 'All'"),
        (OIL.read_text().replace("-70", "nan"), "toml", "'Profit' for Drill=yes, Oil=dry.*finite"),
        (OIL.read_text().replace("default = 0", "", 1), "toml", "'Fee' has no row for Test=no"),
        (OIL.read_text().replace("knows", "know"), "toml", "Did you mean 'knows'"),
        (OIL.read_text().replace('["Pattern"]', '["Fee"]'), "toml", "depends on the utility 'Fee'"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused(tmp_path, text, ending, message):
    with pytest.raises(bp.BnpostError, match=message):
        read(tmp_path, text, ending)


LAWN = bp.Network(
    {"Rain": YES_NO, "Water": YES_NO, "Wet": YES_NO},
    {"Wet": ["Rain", "Water"]},
    {"Rain": [0.3, 0.7], "Water": [0.5, 0.5], "Wet": bp.NoisyOr({"Rain": 0.9, "Water": 0.8})},
)
WATER, GO = bp.Decision("Water"), bp.Decision("Go", ["out", "in"])
GREEN = bp.Utility("Wet", [1, 0])


@pytest.mark.parametrize(
    "values",
    [
        lambda go, rain: {"out": (-5, 3), "in": (1, 2)}[go][rain == "no"],
        [[-5, 3], [1, 2]],
        {("out", "yes"): -5, ("in", "no"): 2, ("out", "no"): 3, ("in", "yes"): 1},
        {"in": {"no": 2, "yes": 1}, "out": {"no": 3, "yes": -5}},
        pd.DataFrame({"no": [2, 3], "yes": [1, -5]}, ["in", "out"]),
        pd.DataFrame({"in": [1, 2], "out": [-5, 3]}, pd.Index(YES_NO, name="Rain")).rename_axis(
            columns="Go"
        ),
    ],
)
def test_every_form_of_a_utility(values):
    policy = bp.InfluenceDiagram(LAWN, [GO], [bp.Utility(["Go", "Rain"], values)]).solve()
    assert policy.table().iloc[0, :2].tolist() == pytest.approx([0.6, 1.7])


@pytest.mark.parametrize(
    ("decisions", "utility", "message"),
    [
        ([bp.Decision("Water", knows="Wet")], GREEN, "'Water' cannot know 'Wet'.*own consequence"),
        ([bp.Decision("Go", [1], "Wet"), WATER], GREEN, "'Go' cannot know 'Wet'.*of 'Water'"),
        ([bp.Decision("Go", [1], "Water"), WATER], GREEN, "cycle: 'Go' knows 'Water'"),
        ([bp.Decision("Water", knows="Water")], GREEN, "cycle: 'Water' knows itself"),
        ([bp.Decision("Go", [1], "Rian")], GREEN, "Did you mean 'Rain'"),
        ([bp.Decision("Go")], GREEN, "'Go' needs options"),
        ([bp.Decision("Water", ["yes", "maybe"])], GREEN, "no state 'maybe'"),
        ([GO, GO], GREEN, "'Go' is named twice"),
        ([], GREEN, "at least one bp.Decision"),
        ([GO], bp.Utility("Wet", [1, math.inf], name="Lawn"), "'Lawn' is inf for Wet=no"),
        ([GO], bp.Utility("Go", lambda go: math.nan), "is nan for Go=out"),
        ([GO], bp.Utility("Go", lambda go: None), "is None for Go=out"),
        ([GO], bp.Utility("Go", lambda: 0), "failed for Go=out"),
        ([GO], bp.Utility("Go", {"out": 1}), "no value for Go=in"),
        ([GO], bp.Utility("Go", [1, 2, 3]), r"shape \(2,\)"),
        ([GO], bp.Utility("Go", [1, 2], name="Rain"), "'Rain' is already in use"),
    ],
)
def test_a_bad_diagram_is_refused_by_name(decisions, utility, message):
    with pytest.raises(bp.BnpostError, match=message):
        bp.InfluenceDiagram(LAWN, decisions, [utility])


def test_a_policy_too_large_to_hold_is_refused_before_the_work(monkeypatch):
    names = [f"X{i}" for i in range(70)]
    network = bp.Network(dict.fromkeys(names, YES_NO), None, dict.fromkeys(names, (0.5, 0.5)))
    monkeypatch.setattr(type(network._model), "predictions", None)
    decisions = [GO, bp.Decision("Later", YES_NO, names)]
    with pytest.raises(bp.BnpostError, match="policy for 'Later' is too large"):
        bp.InfluenceDiagram(network, decisions, [bp.Utility("Go", [0, 1])]).solve()
    with pytest.raises(bp.BnpostError, match="table of the utility 'Sum'"):
        bp.InfluenceDiagram(network, [GO], [bp.Utility(names, max, name="Sum")])


def test_a_decision_may_have_some_of_the_states_in_any_order(tmp_path):
    decisions = [bp.Decision("Water", ["no", "yes"]), bp.Decision("Rain", ["no"])]
    diagram = bp.InfluenceDiagram(LAWN, decisions, [GREEN, bp.Utility([], 2)])
    for each in (
        diagram,
        *(bp.load_diagram(diagram.save(tmp_path / f"a.{e}")) for e in ("toml", "xdsl")),
    ):
        assert each.solve().table().iloc[0, :3].to_dict() == {"no": 2, "yes": 2.8, "best": "yes"}
    gate = bp.InfluenceDiagram(LAWN, [bp.Decision("Wet", ["no"])], [bp.Utility("Rain", [1, 0])])
    assert bp.load_diagram(gate.save(tmp_path / "b.net")).solve().expected_utility.value == 0.3


def test_findings_are_checked():
    diagram = bp.InfluenceDiagram(LAWN, [GO], [GREEN])
    with pytest.raises(bp.BnpostError, match="impossible: Rain=no, Water=no, Wet=yes"):
        diagram.solve({"Rain": "no", "Water": "no", "Wet": "yes"})
    with pytest.raises(bp.BnpostError, match="one state or value of 'Rain'"):
        diagram.solve({"Rain": YES_NO})
    with pytest.raises(bp.BnpostError, match="own consequence"):
        bp.InfluenceDiagram(LAWN, [WATER], [GREEN]).solve({"Wet": "yes"})


SCREEN = bp.Utility(["Screen", "Ill"], lambda screen, ill: -10 if screen == "yes" else -50 * ill)


def test_a_posterior_over_tables_gives_the_closed_forms():
    counts = {("a", 1): 5, ("a", 0): 15, ("b", 1): 2, ("b", 0): 28}
    cases = pd.DataFrame(
        [key for key, n in counts.items() for _ in range(n)], columns=["Sign", "Ill"]
    )
    post = bp.fit([("Sign", "Ill")], cases, prior=bp.BDeu(4))
    rng = np.random.default_rng(1)
    share, a, b = (rng.beta(*each, 200_000) for each in ((22, 32), (6, 16), (3, 29)))
    earned = -10 * share - 50 * b * (1 - share)
    ideal = -np.minimum(10, 50 * a) * share - np.minimum(10, 50 * b) * (1 - share)

    diagram = bp.InfluenceDiagram(post, [bp.Decision("Screen", YES_NO, "Sign")], [SCREEN])
    policy = diagram.solve(draws=20_000)
    table, utility = policy.table(), policy.expected_utility
    assert table["no"].tolist() == pytest.approx([-50 * 6 / 22, -50 * 3 / 32])
    assert table["best"].tolist() == YES_NO
    sure = [stats.beta(6, 16).sf(0.2), stats.beta(3, 29).cdf(0.2)]
    assert table["probability_best"].tolist() == pytest.approx(sure, abs=0.01)
    assert utility.value == pytest.approx(-10 * 22 / 54 - 50 * 3 / 54)
    assert [utility.lower, utility.upper] == pytest.approx(
        np.quantile(earned, [0.025, 0.975]), abs=0.15
    )
    assert policy.value_of_knowing_model.value == pytest.approx((ideal - earned).mean(), abs=0.015)

    blind = bp.InfluenceDiagram(post, [bp.Decision("Screen", YES_NO)], [SCREEN])
    value, gain = blind.value_of_information("Sign", draws=20_000), share * (50 * a - 10)
    expected = [gain.mean(), *np.quantile(gain, [0.025, 0.975])]
    assert [value.value, value.lower, value.upper] == pytest.approx(expected, abs=0.15)


def test_a_posterior_over_structures_is_averaged_as_a_query_is():
    cases = LAWN.sample(40, seed=2)
    known = bp.Constraints(tiers=[["Rain"], ["Water"], ["Wet"]])
    post = bp.learn(cases, prior=bp.BDeu(1), constraints=known)
    decisions = [bp.Decision("Water", knows="Rain")]
    table = bp.InfluenceDiagram(post, decisions, [GREEN]).solve(draws=50).table()
    for rain, water in itertools.product(YES_NO, YES_NO):
        answer = post.query("Wet", given={"Rain": rain}, do={"Water": water}, draws=2)
        assert table.loc[rain, water] == pytest.approx(answer.probability["yes"])
    with pytest.raises(bp.BnpostError, match=r"own consequence.*Constraints\(tiers"):
        bp.InfluenceDiagram(post, [bp.Decision("Water", knows="Wet")], [GREEN])


def test_a_policy_over_a_series_reads_the_lags_from_the_rows():
    table = pd.DataFrame({"day": range(40), "Sky": ["wet", "dry"] * 20})
    cases = bp.read_cases(table, time="day", lags=1)
    post = bp.fit([("Sky[t-1]", "Sky")], cases, prior=bp.BDeu(1))
    guess = bp.Decision("Guess", ["dry", "wet"], "Sky[t-1]")
    right = bp.Utility(["Guess", "Sky"], lambda guess, sky: guess == sky)
    policy = bp.InfluenceDiagram(post, [guess], [right]).solve(draws=10)
    assert policy.choose(table.head(4))["Guess"].tolist()[1:] == ["dry", "wet", "dry"]


@pytest.fixture(scope="module")
def lines():
    """Cases in which Gain is 2 Sign + 3 Dose + noise, and their posterior."""
    rng = np.random.default_rng(0)
    sign, dose, noise = rng.normal(size=(3, 200))
    cases = pd.DataFrame({"Sign": sign, "Dose": dose, "Gain": 2 * sign + 3 * dose + noise})
    return cases, bp.fit([("Sign", "Gain"), ("Dose", "Gain")], cases, prior=bp.BGe())


@pytest.mark.slow
def test_a_number_is_known_by_its_value(lines):
    cases, post = lines
    utility = bp.Utility(["Go", "Gain"], lambda go, gain: (gain - 0.6) * (go == "out"))
    diagram = bp.InfluenceDiagram(post, [bp.Decision("Go", ["out", "in"], "Sign")], [utility])
    policy = diagram.solve(draws=200)
    means = post.predict_values(cases[["Sign"]], "Gain")["mean"]
    assert policy.expected_utility.value == pytest.approx((means - 0.6).clip(0).mean())
    assert (policy.choose(cases)["Go"] == "out").equals(means > 0.6)
    assert policy.table()["share"].sum() == pytest.approx(1)
    assert policy.table().index.tolist() == post.states["Sign"]

    truth = stats.norm(-0.6, 2).expect(lambda x: x, lb=0)
    blind = bp.InfluenceDiagram(post, [GO], [utility]).value_of_information("Sign", draws=200)
    assert blind.lower < truth < blind.upper < blind.lower + 1
    high = diagram.solve({"Sign": pd.Interval(1, math.inf)}, draws=20).expected_utility
    assert high.value == pytest.approx((means - 0.6)[cases["Sign"] > 1].mean())
    dosed = diagram.solve({"Dose": 2.0}, draws=20).expected_utility
    assert dosed.value == pytest.approx(5.4, abs=0.5)


def test_a_number_is_set_and_another_is_seen_later(lines):
    cases, post = lines
    decisions = [bp.Decision("Dose", [0, 0.5]), bp.Decision("Sell", [True, False], "Gain")]
    utilities = [bp.Utility(["Sell", "Gain"], lambda sell, gain: sell * gain)]
    policy = bp.InfluenceDiagram(post, decisions, utilities).solve(draws=20)
    with pytest.raises(bp.BnpostError, match="'Dose' has no state 7"):
        policy.choose(pd.DataFrame({"Dose": [7], "Gain": [1]}))
    assert policy.choose(pd.DataFrame({"Gain": [-0.01, 0.01]}))["Sell"].tolist() == [False, True]
    table = policy.table()
    for dose in (0, 0.5):
        gain = post.query("Gain", do={"Dose": dose}, draws=2).mean.value
        expected = stats.norm(gain, (cases["Gain"] - 3 * cases["Dose"]).std()).expect(lb=0)
        assert table[dose].item() == pytest.approx(expected, rel=0.05)
    with pytest.raises(bp.BnpostError, match="'Dose' is a number"):
        bp.InfluenceDiagram(post, [bp.Decision("Dose")], utilities)


def test_the_report_leads_with_what_to_do(tmp_path, lines):
    result = CliRunner().invoke(app, ["report", str(OIL), "-o", str(tmp_path / "oil.html")])
    assert result.exit_code == 0, result.output
    lead = (tmp_path / "oil.html").read_text().partition("The best policy")[0]
    assert "Test: choose “yes”." in lead
    assert "Drill: choose “no” if Pattern is diffuse; otherwise “yes”." in lead
    assert "Oil is dry: now 50.0%. Below 45.8%, choose “no” for Test." in lead

    hostile = bp.Decision("<b>", ["<i>", "best"], "Sign")
    utility = bp.Utility(["<b>", "Gain"], lambda go, gain: gain * (go == "best"), name="<u>")
    page = (
        bp.InfluenceDiagram(lines[1], [hostile], [utility]).report(tmp_path / "a.html").read_text()
    )
    assert "Knowing the model exactly" in page
    assert "&lt;i&gt;" in page
    assert "<i>" not in page
    assert "<u>" not in page
