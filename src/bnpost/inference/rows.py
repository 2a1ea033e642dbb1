"""Turn a table of cases, with any cells missing, into blocks of evidence."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from bnpost.core import progress
from bnpost.core.arrays import Bools, Codes, Floats, Ints
from bnpost.core.domain import MISSING
from bnpost.core.mixture import Ensemble
from bnpost.inference.averaging import average
from bnpost.inference.evidence import Evidence, indicator
from bnpost.inference.factor_batch import table_cells
from bnpost.inference.plan import TooLargeError
from bnpost.inference.relevance import classes, places
from bnpost.inference.targets import Targets

_Result = TypeVar("_Result")

MOST_ROWS = 2**14
# Rows that miss the same cells get a block of their own, in which only those cells are summed
# over, once there are this many of them, and this many pairs of a row and a member.
_LEAST_ROWS = 16
_LEAST_PAIRS = 2048
# A table costs a block as much as this many cells. Where tables are far larger, small blocks pay.
_BLOCK_CELLS = 2**13
# Where tables are vast, a row with up to this many completions is their sum. Complete rows all
# share one block, and each reads one row of a table.
_MOST_COMPLETIONS = 256


def answer_rows(
    ensemble: Ensemble,
    codes: Codes,
    intervened: Bools | None,
    answer: Callable[[Evidence], _Result],
    most: int = MOST_ROWS,
) -> Iterator[tuple[Ints, Ints, _Result]]:
    """Answer each distinct row once, `most` at a time, in blocks that ignore the rows' order.

    Yields some rows' places, which row of a block each one is, and that block's answer.
    """
    if not len(codes):
        return
    cuts = np.zeros((len(codes), 1), dtype=bool) if intervened is None else intervened
    first, copies = classes(np.hstack([codes, cuts]))
    codes, cuts = codes[first], cuts[first]
    order = copies.argsort()
    starts = np.append(0, np.bincount(copies).cumsum())

    def answer_block(block: Ints) -> _Result:
        return answer(_evidence(codes[block], cuts[block[0]], ensemble.cards))

    with progress.task("Answering rows", len(codes)) as advance:
        for whole in _blocks(codes, cuts, ensemble, most):
            for block, result in halving(whole, answer_block):
                counts = starts[block + 1] - starts[block]
                within = np.repeat(np.arange(len(block)), counts)
                shift = starts[block] - (counts.cumsum() - counts)
                yield order[np.arange(len(within)) + shift[within]], within, result
                advance(len(block))


def log_probabilities(ensemble: Ensemble, codes: Codes, intervened: Bools | None) -> Floats:
    """Return the predictive log probability of the cells that each row has."""
    cuts = np.zeros(codes.shape, bool) if intervened is None else intervened & (codes != MISSING)
    most = _MOST_COMPLETIONS if has_vast_tables(ensemble) else 0
    answer, total = partial(average, ensemble, Targets(())), np.full(len(codes), -np.inf)
    step = 2**24 // (len(ensemble.cards) * most) + 1 if most else max(len(codes), 1)
    for top in range(0, len(codes), step):
        whole, owners = _completed(codes[top : top + step], ensemble.cards, most)
        for some, within, block in answer_rows(ensemble, whole, cuts[top + owners], answer):
            np.logaddexp.at(total, top + owners[some], block[0, within])
    return total


def has_vast_tables(ensemble: Ensemble) -> bool:
    """Say whether whole tables are so large that few cells should be left to sum over."""
    return _mean_cells(ensemble) > 8 * _BLOCK_CELLS


def _mean_cells(ensemble: Ensemble) -> float:
    return float(table_cells(ensemble, ensemble.mixture.members, Evidence()).mean())


def _completed(codes: Codes, cards: tuple[int, ...], most: int) -> tuple[Codes, Ints]:
    """Replace each row that has up to `most` completions by them. Give each new row's source."""
    owners = np.arange(len(codes))
    few = (codes == MISSING) @ np.log(cards) < np.log(most + 0.5) if most else owners < 0
    for v in np.flatnonzero((codes[few] == MISSING).any(0)):
        split = few[owners] & (codes[:, v] == MISSING)
        copies = np.repeat(np.arange(len(codes)), np.where(split, cards[v], 1))
        codes, owners = codes[copies], owners[copies]
        codes[split[copies], v] = np.tile(np.arange(cards[v]), split.sum())
    return codes, owners


def halving(items: Ints, answer: Callable[[Ints], _Result]) -> Iterator[tuple[Ints, _Result]]:
    """Answer items together, or in halves where together they leave too much to sum over."""
    try:
        result = answer(items)
    except TooLargeError:
        if len(items) == 1:
            raise
        for half in np.array_split(items, 2):
            yield from halving(half, answer)
    else:
        yield items, result


def _blocks(codes: Codes, cuts: Bools, ensemble: Ensemble, most: int) -> Iterator[Ints]:
    members, cells = len(ensemble.mixture), _mean_cells(ensemble)
    for _, alike in places(classes(cuts)[1]):
        patterns = classes(np.packbits(codes[alike] == MISSING, axis=1))[1]
        common = np.bincount(patterns) >= max(_LEAST_ROWS, _LEAST_PAIRS / members)
        common |= cells > _BLOCK_CELLS * (~common).sum()
        for _, where in places(np.where(common[patterns], patterns, -1)):
            yield from np.array_split(alike[where], -(-len(where) // most))


def _evidence(codes: Codes, cut: Bools, cards: tuple[int, ...]) -> Evidence:
    """Enter a column that every row has as seen, and one that only some have as soft."""
    seen, soft = {}, {}
    for v, column in enumerate(codes.T.astype(np.int64, order="C")):
        if column.min() != MISSING:
            seen[v] = column[:1] if (column == column[0]).all() else column
        elif column.max() != MISSING:
            soft[v] = indicator(column, cards[v])
    return Evidence(seen, soft, frozenset(seen.keys() & cut.nonzero()[0].tolist()), len(codes))
