import itertools
import pickle
import re
from xml.etree import ElementTree

import brute
import numpy as np
import pygraphviz
import pytest

import bnpost as bp

FRAUD = [("Fraud", "Gas"), ("Fraud", "Jewelry"), ("Age", "Jewelry"), ("Sex", "Jewelry")]


def test_structures_are_equal_by_variables_and_edges():
    one = bp.Structure([("A", "B"), ("C", "B")], variables=["A", "B", "C", "D"])
    other = bp.Structure([("C", "B"), ("A", "B")], variables=["D", "C", "B", "A"])
    assert len({one, other, bp.Structure(one), pickle.loads(pickle.dumps(one))}) == 1
    assert one != bp.Structure(one.edges)
    assert one != bp.Structure([("B", "A"), ("C", "B")], variables=one.variables)
    assert other.variables == ["D", "C", "B", "A"]
    assert other.edges == [("A", "B"), ("C", "B")]
    assert other.parents("B") == ["A", "C"]


def test_a_structure_cannot_be_changed():
    structure = bp.Structure(FRAUD)
    structure.edges.clear()
    structure.variables.clear()
    with pytest.raises(AttributeError):
        structure.edges = []
    assert structure == bp.Structure(FRAUD)


@pytest.mark.parametrize(
    ("edges", "variables", "message"),
    [
        ([("A", "B"), ("B", "C"), ("C", "A")], None, "cycle: A → B → C → A"),
        ([("A", "A")], None, "cycle: A → A"),
        ([("Rian", "Wet")], ["Rain", "Wet"], "'Rian'.*Did you mean 'Rain'"),
        ([], ["A", "A"], "'A' is named twice"),
        (["AB"], None, "pairs"),
        ([(1, 2)], None, "text"),
    ],
)
def test_bad_structures_are_refused(edges, variables, message):
    with pytest.raises(bp.BnpostError, match=message):
        bp.Structure(edges, variables=variables)


def test_seeing_a_common_effect_makes_its_causes_dependent():
    fraud = bp.Structure(FRAUD)
    assert fraud.independent("Age", "Fraud")
    assert not fraud.independent("Age", "Fraud", given="Jewelry")
    assert fraud.independent(["Age", "Sex"], "Gas", given=["Jewelry", "Fraud"])
    assert not fraud.independent(["Age", "Jewelry"], "Gas")
    with pytest.raises(bp.BnpostError, match=r"only one of.*'Age'"):
        fraud.independent("Age", "Gas", given=["Age"])
    with pytest.raises(bp.BnpostError, match="Did you mean 'Gas'"):
        fraud.independent("Age", "gas")


@pytest.mark.parametrize("seed", range(5))
def test_d_separation_is_independence_in_the_joint(seed):
    spec = brute.random_network(seed, size=5)
    structure, joint, names = bp.Network(**spec).structure, brute.joint(**spec), [*spec["states"]]
    for a, b in itertools.combinations(range(5), 2):
        rest = [i for i in range(5) if i not in (a, b)]
        for given in (g for size in range(4) for g in itertools.combinations(rest, size)):
            p = joint.sum(axis=tuple(set(rest) - set(given)), keepdims=True)
            apart = p.sum(a, keepdims=True) * p.sum(b, keepdims=True) / p.sum((a, b), keepdims=True)
            found = structure.independent(names[a], names[b], given=[names[i] for i in given])
            assert found == np.allclose(p, apart, rtol=1e-10, atol=0)


def test_graphviz_draws_names_as_typed(tmp_path):
    names = ["</script>", 'a"b', "<30", "=1+1", "{{x}}", "Zürich", "a\\", "\\N", "&lt;", "node"]
    path = bp.Structure(list(itertools.pairwise(names[1:])), variables=names).save(
        tmp_path / "g.dot"
    )
    graph = pygraphviz.AGraph(string=path.read_text(encoding="utf-8"))
    drawing = ElementTree.fromstring(graph.draw(format="svg", prog="dot"))
    assert sorted(text.text for text in drawing.findall(".//{*}text")) == sorted(names)
    assert graph.has_edge("<30", "=1+1")
    assert graph.number_of_edges() == len(names) - 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pgmpy_reads_our_dagitty(tmp_path):
    from pgmpy.base import DAG

    edges = [("Body mass", "Gas"), ("Age", "Gas")]
    path = bp.Structure(edges, variables=["Age", "Body mass", "Gas", "Wind"]).save(
        tmp_path / "g.dagitty"
    )
    theirs = DAG.from_dagitty(filename=str(path))
    assert set(theirs.edges) == set(edges)
    assert "Wind" in theirs.nodes


def test_what_a_graph_file_cannot_hold_is_refused(tmp_path):
    with pytest.raises(bp.BnpostError, match=re.escape("'a\"b'")):
        bp.Structure([('a"b', "c")]).save(tmp_path / "g.dagitty")
    with pytest.raises(bp.BnpostError, match=r"without tables.*'\.dot'"):
        bp.Structure(FRAUD).save(tmp_path / "g.bif")
    assert not list(tmp_path.iterdir())
