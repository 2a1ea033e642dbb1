"""What a user can write down: a `Structure`, and a `Network`, which adds known tables to one."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bnpost.api.questions import Questions
from bnpost.backends import pgmpy_models
from bnpost.core import arguments
from bnpost.core.domain import Domain, State, Variable
from bnpost.core.errors import BnpostError, listing
from bnpost.core.files import PathLike
from bnpost.core.graph import Dag, refuse_cycle
from bnpost.core.known_tables import KnownDiagram, KnownTables
from bnpost.core.notes import PYTHON, Note, Notes
from bnpost.core.wording import counted
from bnpost.formats import literal
from bnpost.models.priors import known_model
from bnpost.questions.answer import Answer
from bnpost.questions.effect import Effect
from bnpost.questions.question import labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


MAX_SAMPLED_CELLS = 2**30


class Structure:
    """A directed acyclic graph. Two are equal if they have the same variables and edges.

    Parameters
    ----------
    edges : list of (parent, child)
        The arrows. A cycle is refused.
    variables : list of str, optional
        All the variables, with those that no edge touches. By default, those in `edges`.

    Examples
    --------
    >>> Structure([("Rain", "Wet")], variables=["Rain", "Wet", "Wind"]).parents("Wet")
    ['Rain']
    """

    __slots__ = ("_dag", "_domain", "_notes")

    def __init__(
        self, edges: Iterable[tuple[str, str]] = (), *, variables: Iterable[str] | None = None
    ) -> None:
        if variables is None and isinstance(edges, Structure):
            variables = edges.variables
        pairs = arguments.pairs("edges", edges)
        mentioned = sorted({name for pair in pairs for name in pair})
        self._domain = _names_only(
            mentioned if variables is None else arguments.names("variables", variables)
        )
        self._dag = as_dag(pairs, self._domain)
        self._notes: Notes = ()

    @classmethod
    def _of(cls, domain: Domain, dag: Dag, notes: Iterable[Note] = ()) -> "Structure":
        structure = cls.__new__(cls)
        structure._domain = _names_only(domain.names[i] for i in domain.declared)
        structure._dag = Dag.of(len(dag), dag.edges)
        structure._notes = tuple(notes)
        return structure

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The (parent, child) pairs, sorted."""
        names = self._domain.names
        return [(names[parent], names[child]) for parent, child in self._dag.edges]

    @property
    def variables(self) -> list[str]:
        """The names of the variables."""
        return [self._domain.names[i] for i in self._domain.declared]

    @property
    def notes(self) -> list[str]:
        """Sentences on every cap and approximation of the search that found this structure."""
        return PYTHON.notes(self._notes)

    def parents(self, name: str) -> list[str]:
        """Return a variable's parents, sorted."""
        return [self._domain.names[i] for i in self._dag.parents[self._domain.id(name)]]

    def independent(
        self, a: str | Iterable[str], b: str | Iterable[str], *, given: str | Iterable[str] = ()
    ) -> bool:
        """Say whether the graph makes `a` and `b` independent once `given` is seen.

        This is d-separation: if it holds, P(a, b | given) = P(a | given) P(b | given) whatever
        the tables are.

        Parameters
        ----------
        a, b : str or list of str
            Two variables, or two groups of them.
        given : str or list of str
            The variables that are seen.
        """
        first, second, seen = (
            {self._domain.id(name, where) for name in arguments.names(where, group)}
            for where, group in (("a", a), ("b", b), ("given", given))
        )
        if not first or not second:
            raise BnpostError("independent needs at least one variable on each side.")
        if shared := (first & second) | (first & seen) | (second & seen):
            twice = listing(self._domain.names[i] for i in sorted(shared))
            raise BnpostError(f"A variable can be in only one of a, b and given: {twice}.")
        return pgmpy_models.separated(self._dag, first, second, seen)

    def save(self, path: PathLike) -> Path:
        """Write the graph as DOT (`.dot`, `.gv`) or DAGitty (`.dagitty`), and return the path."""
        from bnpost.formats import files

        return files.save_graph(self._domain, self._dag, path)

    def plot(self) -> "Figure":
        """Draw the graph."""
        from bnpost.report import views

        return views.structure_plot(self._domain, self._dag)

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, Structure):
            return NotImplemented
        return (self._domain.names, self._dag) == (other._domain.names, other._dag)

    def __hash__(self) -> int:
        return hash((self._domain.names, self._dag))

    def __repr__(self) -> str:
        edges = [f"{parent} → {child}" for parent, child in self.edges]
        shown = ", ".join(edges) if 0 < len(edges) <= 12 else counted(len(edges), "edge")
        return f"Structure({counted(len(self._domain), 'variable')}; {shown})"

    def _repr_html_(self) -> str:
        from bnpost.report import views

        return views.structure_html(self._domain, self._dag, self._notes)


class Network(Questions):
    """Variables, a graph, and a table of probabilities for each variable given its parents.

    Parameters
    ----------
    states : dict of str to list
        Each variable's states.
    parents : dict of str to list of str, optional
        Each variable's parents. A variable that is left out has none.
    tables : dict
        Each variable's table: a dict from a tuple of parent states to a row, or an array with an
        axis for each parent, in the order of `parents`, and a last one for the variable. A row
        is a list in the order of the states, or a dict by state. It must sum to 1; one that
        misses by rounding alone is rescaled, with a warning if it misses by more than 1e-6. A
        `NoisyOr` or a `NoisyMax` may stand for a table, and then gives the parents too.

    Examples
    --------
    >>> net = Network(
    ...     states={"Rain": ["yes", "no"], "Wet": ["yes", "no"]},
    ...     parents={"Wet": ["Rain"]},
    ...     tables={"Rain": [0.2, 0.8], "Wet": {("yes",): [0.9, 0.1], ("no",): [0.1, 0.9]}},
    ... )
    >>> round(net.probability({"Rain": "yes", "Wet": "yes"}), 2)
    0.18
    """

    _tables: KnownTables

    def __init__(
        self,
        states: Mapping[str, Iterable[State]],
        parents: Mapping[str, Sequence[str]] | None = None,
        tables: Mapping[str, Any] | None = None,
    ) -> None:
        self._hold(literal.read(states, parents, {} if tables is None else tables))

    @classmethod
    def _of(cls, model: KnownTables) -> "Network":
        network = cls.__new__(cls)
        network._hold(model)
        return network

    def _hold(self, tables: KnownTables) -> None:
        self._tables, self._model = tables, known_model(tables)

    @classmethod
    def from_pgmpy(cls, model: Any) -> "Network":
        """Copy a pgmpy `DiscreteBayesianNetwork` that has a `TabularCPD` for each variable."""
        return cls(*pgmpy_models.from_pgmpy(model))

    def to_pgmpy(self) -> Any:
        """Return a copy as a pgmpy `DiscreteBayesianNetwork`."""
        return pgmpy_models.to_pgmpy(self._tables)

    @property
    def states(self) -> dict[str, list[State]]:
        """Each variable's states."""
        return self._domain.states()

    @property
    def variables(self) -> list[str]:
        """The names of the variables."""
        return list(self.states)

    @property
    def structure(self) -> Structure:
        """The graph."""
        return Structure._of(self._domain, self._tables.dag)

    @property
    def notes(self) -> list[str]:
        """An empty list: nothing about a network with known tables is approximate."""
        return []

    def table(self, variable: str) -> pd.DataFrame:
        """Return P(variable | parents): a row per setting of the parents, a column per state."""
        table = self._tables.table(child := self._domain.id(variable))
        parents = [_index(self._domain.variables[i]) for i in self._tables.dag.parents[child]]
        rows = pd.MultiIndex.from_product(parents) if len(parents) > 1 else [*parents, None][0]
        return pd.DataFrame(
            table.reshape(-1, self._domain.cards[child]),
            index=rows,
            columns=_index(self._domain.variables[child]),
            copy=True,
        )

    def probability(self, case: Mapping[str, State]) -> float:
        """Return the probability of a whole case by the chain rule: ∏ P(xᵢ | parents of xᵢ).

        Parameters
        ----------
        case : dict of str to state
            A state for every variable. For fewer, use `query` or `log_probability`.
        """
        stated = self._domain.assignment(case, "the case")
        codes = {v: self._domain.variables[v].code(state) for v, state in stated.items()}
        if lacking := [self._domain.names[i] for i in self._domain.declared if i not in codes]:
            raise BnpostError(
                f"The case has no state for {listing(lacking)}. The chain rule needs every "
                "variable; query and log_probability sum out the others."
            )
        return math.prod(
            float(self._tables.row(child, [codes[v] for v in parents])[codes[child]])
            for child, parents in enumerate(self._tables.dag.parents)
        )

    def sample(self, n: int, *, seed: int = 0) -> pd.DataFrame:
        """Draw cases from the network.

        Parameters
        ----------
        n : int
            How many.
        seed : int
            The same seed gives the same cases.

        Returns
        -------
        DataFrame
            A categorical column per variable. It keeps every state, drawn or not.
        """
        if arguments.whole("n", n) * len(self._domain) > MAX_SAMPLED_CELLS:
            raise BnpostError(
                f"{n:,} cases of {len(self._domain):,} variables pass the limit of "
                f"{MAX_SAMPLED_CELLS:,} cells. Draw them in batches with different seeds."
            )
        rng = np.random.default_rng(arguments.whole("seed", seed))
        (codes,) = self._model.replicates(1, int(n), rng, None)
        columns = {
            self._domain.names[i]: pd.Categorical.from_codes(
                codes[i], _index(self._domain.variables[i]).rename(None), validate=False
            )
            for i in self._domain.declared
        }
        return pd.DataFrame(columns, copy=False)

    def save(self, path: PathLike) -> Path:
        """Write the network in the format that the file's ending names, and return the path.

        `.toml` loses nothing. `.bif`, `.xmlbif` (or `.xml`), `.net` and `.xdsl` are for other
        programs; what they cannot hold is refused or warned of. Add `.gz` to compress any of
        these. `.dot` (or `.gv`) and `.dagitty` hold the graph alone.
        """
        from bnpost.formats import files

        return files.save(self._tables, path)

    def report(
        self,
        path: PathLike,
        *,
        answers: Iterable[Answer | Effect] = (),
        title: str | None = None,
    ) -> Path:
        """Write one HTML file that works offline, and return its path.

        Parameters
        ----------
        path : path
            Where to write.
        answers : list of Answer or Effect
            Results of `query` and `effect` to show.
        title : str, optional
            The heading of the page.
        """
        from bnpost.report.assembly import network_report

        return network_report(self._model, path, answers=answers, title=title)

    def plot(self) -> "Figure":
        """Draw the graph."""
        from bnpost.report import views

        return views.structure_plot(self._domain, self._tables.dag)

    def __repr__(self) -> str:
        edges = counted(len(self._tables.dag.edges), "edge")
        return f"Network({counted(len(self._domain), 'variable')}, {edges})"

    def _repr_html_(self) -> str:
        from bnpost.report import views

        return views.network_html(self._model)


def load(path: PathLike) -> Network:
    """Read a network from a file.

    Parameters
    ----------
    path : path
        A file ending in `.toml`, `.bif`, `.xmlbif` (or `.xml`), `.net` (Hugin) or `.xdsl`
        (GeNIe), perhaps followed by `.gz`.
    """
    from bnpost.formats import files

    if isinstance(tables := files.load(path), KnownDiagram):
        raise BnpostError(
            f"{path} is an influence diagram, with decisions or utilities. Open it with "
            "bp.load_diagram, or give it to bnpost report."
        )
    return Network._of(tables)


def as_dag(structure: object, domain: Domain) -> Dag:
    """Turn a `Structure` or (parent, child) pairs into a graph over the domain's variables."""
    if structure is None:
        raise BnpostError("The structure must be a Structure or a list of (parent, child) pairs.")
    if isinstance(getattr(structure, "structure", None), Structure):
        raise BnpostError("The structure is a Network. Pass its graph: network.structure.")
    if isinstance(structure, Structure):
        for name in structure.variables:
            domain.id(name, "the structure")
    edges = [
        (domain.id(parent, "the structure"), domain.id(child, "the structure"))
        for parent, child in arguments.pairs("The structure", structure)
    ]
    return refuse_cycle(Dag.of(len(domain), edges), domain.names)


def _names_only(names: Iterable[str]) -> Domain:
    """Number the variables. A graph says nothing of states, so each gets a single blank one."""
    return Domain.of(Variable(name, ("",)) for name in names)


def _index(variable: Variable) -> pd.Index:
    return labels(variable.states, variable.name)
