"""A network whose tables are known."""

from dataclasses import dataclass

from bnpost.core.arrays import Floats, frozen
from bnpost.core.domain import Domain
from bnpost.core.graph import Dag


@dataclass(frozen=True, eq=False)
class Model:
    """Variables, a graph and a table for each. A table's axes are its parents, then itself."""

    domain: Domain
    dag: Dag
    tables: tuple[Floats, ...]

    def __post_init__(self) -> None:
        for table in self.tables:
            frozen(table)
