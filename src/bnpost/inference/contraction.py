"""Multiply factors and sum variables out, for a whole batch of networks and rows at once.

Factors come and go as logarithms of numbers that are at most one. The work is done on plain
floats, which is fast. What underflows there is below 1e-308 and can only shrink, so a total far
above that is right. Otherwise the work is done again in logarithms, where each cell has its own
scale.
"""

from collections.abc import Callable, Sequence
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.inference.logs import exp, log, log_sum
from bnpost.inference.plan import Plan, Scope

LEAST_SAFE = 1e-200


class Factor(NamedTuple):
    """Values with the axes (*scope, member, row). The last two have length one if shared."""

    scope: Scope
    values: Floats

    def over(self, scope: Scope) -> Floats:
        """Return the values with their axes arranged to broadcast over a wider scope."""
        if scope == self.scope:
            return self.values
        axes = [self.scope.index(v) for v in scope if v in self.scope]
        index = tuple(slice(None) if v in self.scope else np.newaxis for v in scope)
        return self.values.transpose(*axes, -2, -1)[index]


_Product = Callable[[Factor, Factor, Scope], Factor]
_ONE = Factor((), np.ones((1, 1)))
_LOG_ONE = Factor((), np.zeros((1, 1)))


def joint(factors: Sequence[Factor], plan: Plan, keep: Scope) -> Floats:
    """Return the log of the product summed down to `keep`, with the axes (*keep, member, row)."""
    plain = _plain(_root(_exp(factors), plan, _plain), _ONE, keep)
    if _safe(plain):
        return log(plain.values)
    return _logged(_root(list(factors), plan, _logged), _LOG_ONE, keep).values


def margins(
    factors: Sequence[Factor], plan: Plan, wanted: Sequence[tuple[int, Scope]]
) -> list[Floats]:
    """Return `joint` for many scopes in two passes. Each lies in the factor named beside it."""
    plain = _margins(_exp(factors), plan, wanted, _plain, _ONE)
    if _safe(plain[0]):
        return [log(each.values) for each in plain]
    return [each.values for each in _margins(list(factors), plan, wanted, _logged, _LOG_ONE)]


def maximiser(factors: Sequence[Factor], plan: Plan) -> dict[int, int]:
    """Return the states that make the product largest, for a batch of one."""
    operands = list(factors)
    for left, right, scope in plan.steps:
        operands.append(_logged(operands[left], operands[right], scope, np.max))
    states: dict[int, int] = {}
    _settle(operands[-1], _LOG_ONE, states)
    for left, right, _ in reversed(plan.steps):
        _settle(operands[left], operands[right], states)
    return states


def _settle(left: Factor, right: Factor, states: dict[int, int]) -> None:
    """Give the variables that have no state yet the best ones for this product."""
    free = tuple(sorted({*left.scope, *right.scope} - states.keys()))
    product = _logged(_fixed(left, states), _fixed(right, states), free).values[..., 0, 0]
    best = np.unravel_index(product.argmax(), product.shape)
    states.update(zip(free, map(int, best), strict=True))


def _fixed(factor: Factor, states: dict[int, int]) -> Factor:
    index = tuple(states.get(v, slice(None)) for v in factor.scope)
    return Factor(tuple(v for v in factor.scope if v not in states), factor.values[index])


def _exp(factors: Sequence[Factor]) -> list[Factor]:
    return [Factor(scope, exp(values)) for scope, values in factors]


def _safe(result: Factor) -> bool:
    return bool(result.values.sum(tuple(range(len(result.scope)))).min() > LEAST_SAFE)


def _root(operands: list[Factor], plan: Plan, product: _Product) -> Factor:
    for left, right, scope in plan.steps:
        operands.append(product(operands[left], operands[right], scope))
        operands[left] = operands[right] = _ONE  # frees the memory
    return operands[-1]


def _margins(
    operands: list[Factor],
    plan: Plan,
    wanted: Sequence[tuple[int, Scope]],
    product: _Product,
    one: Factor,
) -> list[Factor]:
    for left, right, scope in plan.steps:
        operands.append(product(operands[left], operands[right], scope))
    # For each operand, the product of all the factors that are not in it.
    outside = {len(operands) - 1: one}
    for left, right, _ in reversed(plan.steps):
        operands.pop()
        above = outside.pop(len(operands))
        for this, other in ((left, operands[right]), (right, operands[left])):
            shared = tuple(v for v in operands[this].scope if v in above.scope + other.scope)
            outside[this] = product(above, other, shared)
    return [product(operands[i], outside[i], scope) for i, scope in wanted]


def _plain(left: Factor, right: Factor, scope: Scope) -> Factor:
    # Labels are local to the step, so einsum's limit of 52 is never met.
    labels = dict(zip({*left.scope, *right.scope}, ascii_letters, strict=False))
    a, b, out = ("".join([labels[v] for v in each]) for each in (left.scope, right.scope, scope))
    return Factor(
        scope, np.einsum(f"{a}...,{b}...->{out}...", left.values, right.values, order="C")
    )


def _logged(
    left: Factor,
    right: Factor,
    scope: Scope,
    reduce: Callable[[Floats, tuple[int, ...]], Floats] = log_sum,
) -> Factor:
    gone = tuple(sorted({*left.scope, *right.scope} - {*scope}))
    values = left.over(gone + scope) + right.over(gone + scope)
    return Factor(scope, reduce(values, tuple(range(len(gone)))) if gone else values)
