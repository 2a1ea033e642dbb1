"""Count the families of a table that stays in partitions."""

from collections.abc import Sequence
from dataclasses import dataclass

from bnpost.api.structure import as_dag
from bnpost.core.arrays import Floats
from bnpost.core.domain import MISSING, Domain
from bnpost.core.errors import BnpostError, listing, warn
from bnpost.core.graph import Dag, Family
from bnpost.io.partitions import coding, reading
from bnpost.io.partitions.source import Partitions, is_partitioned
from bnpost.io.tables.plan import Plan

__all__ = ["Counted", "count_families", "is_partitioned"]


@dataclass(frozen=True, eq=False)
class Counted:
    """All that some structures need to know of complete cases."""

    domain: Domain
    dags: tuple[Dag, ...]
    counts: dict[Family, Floats]  # with the axes (*parents, child)
    n: float
    notes: tuple[str, ...]


def count_families(
    data: object, structures: Sequence[object], states: Domain | None = None
) -> Counted:
    """Count each family where the partitions are. `states` are declared for the columns."""
    source = Partitions(data)
    declared = states.variables if states else ()
    book = reading.settle(
        source, Plan(known={v.name: v for v in declared if v.name in source.names})
    )
    like = book.like
    for note in like.notes:
        warn(note)
    if not like.complete:
        gaps = (like.codes == MISSING).any(axis=0).nonzero()[0]
        raise BnpostError(
            f"Cells of {listing(like.domain.names[i] for i in gaps)} are missing, and only "
            "complete cases can be counted in partitions. Fill them in Dask, or pass "
            "read_cases(data), which gathers the distinct rows on one machine."
        )
    dags = tuple(as_dag(structure, like.domain) for structure in structures)
    families = sorted({family for dag in dags for family in enumerate(dag.parents)})
    counts = dict(zip(families, coding.family_counts(source, book, families), strict=True))
    return Counted(like.domain, dags, counts, like.n, like.remarks)
