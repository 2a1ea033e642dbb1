"""Sample local models by NUTS, with one compiled gradient for all the models of a kind.

Every array enters as `pm.Data`, and the parameters are padded to a fixed length with standard
normals. So the code that Numba keeps on disk serves every table of cases.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bnpost.backends.pymc_sampling import CHAINS
from bnpost.backends.pymc_session import quiet_pymc
from bnpost.core import parallel, progress
from bnpost.core.arrays import Floats

# Given the module `pymc`, a vector of parameters and the data: log prior + log likelihood.
Density = Callable[[Any, Any, Mapping[str, Any]], Any]

STEP_SECONDS = 1e-4  # of a leapfrog step, apart from the density's own arithmetic
STEPS_PER_DRAW = 25  # as is usual, with the warm-up
_LENGTH = 256
_WARM_UP, _SETTLING = 80, 10  # draws, of the first chain and of the others
_LEAST_DRAWS = 20


@dataclass(eq=False)
class Nuts:
    """One check's sampler. It counts the divergent steps, and whether any chain stopped short."""

    draws: int  # of each chain
    rng: np.random.Generator
    divergences: int = 0
    cut_short: bool = False
    _compiled: dict[tuple[Density, int], tuple[Any, Any]] = field(default_factory=dict)

    def sample(
        self, density: Density, data: Mapping[str, Any], centre: Floats, root: Floats
    ) -> Floats:
        """Return draws of the parameters, with the axes (chain, draw, parameter).

        Normal(centre, rootᵀ root) is a guess at the posterior. It sets only the units in which the
        sampler moves: a wrong guess costs time, and leaves the target as it is.
        """
        size = len(centre)
        length = -(-size // _LENGTH) * _LENGTH

        def arrays(root: Floats) -> dict[str, Any]:
            axes, padding = np.pad(root.T, [(0, 0), (0, length - size)]), np.arange(length) >= size
            every = {**data, "centre": centre, "axes": axes, "padding": padding * 1.0}
            return {name: np.ascontiguousarray(each) for name, each in every.items()}

        with quiet_pymc() as pm, parallel.single_threaded_blas():
            if (density, length) not in self._compiled:
                self._compiled[density, length] = _compile(pm, density, arrays(root), length)
            model, gradient = self._compiled[density, length]
            pm.set_data(arrays(root), model=model)
            root = _rounder(gradient, size, length) @ root
            pm.set_data(arrays(root), model=model)
            z = self._chains(pm, model, gradient, length)
        return np.asarray(centre + z[..., :size] @ root)

    def _chains(self, pm: Any, model: Any, gradient: Any, length: int) -> Floats:
        """Run chains from their own starts. They share the step size that the first one finds."""
        nuts = pm.NUTS(
            model=model,
            logp_dlogp_func=gradient,
            initial_point={"z": np.zeros(length)},
            scaling=np.ones(length),
            rng=self.rng.spawn(1)[0],
            step_scale=1.0,
            max_treedepth=6,
            early_max_treedepth=5,
        )
        z, draws = np.empty((CHAINS, self.draws, length)), self.draws
        budget = 1.2 * STEPS_PER_DRAW * self.draws
        with progress.task("Sampling with PyMC", CHAINS * draws) as advance:
            for chain in range(CHAINS):
                point = {"z": self.rng.uniform(-1, 1, length)}
                for _ in range(_SETTLING if chain else _WARM_UP):
                    point, _ = nuts.step(point)
                nuts.stop_tuning()
                draw = steps = 0
                while draw < draws and (steps < budget or draw < _LEAST_DRAWS):
                    point, (stats,) = nuts.step(point)
                    z[chain, draw] = point["z"]
                    self.divergences += bool(stats["diverging"])
                    draw, steps = draw + 1, steps + stats["tree_size"]
                    advance(1)
                draws = draw
        self.cut_short |= draws < self.draws
        return z[:, :draws]


def _compile(pm: Any, density: Density, arrays: dict[str, Any], length: int) -> tuple[Any, Any]:
    with pm.Model(model=None, check_bounds=False) as model:
        data = {name: pm.Data(name, each) for name, each in arrays.items()}
        z = pm.Flat("z", shape=length)
        pm.Potential("density", density(pm, data["centre"] + data["axes"] @ z, data))
        pm.Potential("padded", -(data["padding"] * z**2).sum() / 2)
    origin = {"z": np.zeros(length)}
    gradient = model.logp_dlogp_function(ravel_inputs=True, initial_point=origin, mode="NUMBA")
    gradient.set_extra_values({})
    return model, gradient


def _rounder(gradient: Any, size: int, length: int) -> Floats:
    """Return the change of units that makes the density's own curvature at the centre round."""
    steps = 0.1 * np.eye(size, length)
    curvature = np.array([gradient(-each)[1] - gradient(each)[1] for each in steps])[:, :size] / 0.2
    values, vectors = np.linalg.eigh(np.nan_to_num(curvature + curvature.T) / 2)
    # The symmetric root, which does not hang on the signs that LAPACK gives the vectors.
    return np.asarray(vectors * np.maximum(values, 0.25) ** -0.5 @ vectors.T)
