"""Run PyMC's Hamiltonian samplers (Hoffman and Gelman, 2014), with no chatter or C compiler.

Every array enters as `pm.Data`, and the parameters are padded to a fixed length with coordinates
that feel no force. So the code that Numba keeps on disk serves every table of cases.
"""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bnpost.core import parallel, progress
from bnpost.core.arrays import Floats
from bnpost.core.notes import Note, Notes
from bnpost.core.wording import counted

_LOCATOR = "pytensor.link.numba.cache.NumbaPyTensorCacheLocator"

# Given the module `pymc`, a vector of parameters and the data: log prior + log likelihood.
Density = Callable[[Any, Any, Mapping[str, Any]], Any]

CHAINS = 4
_LENGTH = 2048
_PATH, _MOST_STEPS = 1.9, 32  # In whitened units, a quarter of a turn forgets its start.
_WARM_UP, _SETTLING = 80, 10  # draws, of the first chain and of the others
_LEAST_DRAWS = 20


@contextmanager
def quiet_pymc() -> Iterator[Any]:
    """Yield the `pymc` module, with its logs and warnings held back until the block ends."""
    # Both libraries set their loggers' levels on import, so a level set here would not hold.
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            import pymc
            import pytensor

            # What runs once is interpreted; the samplers ask for Numba where it pays.
            flags = pytensor.config.change_flags(mode="FAST_COMPILE", cxx="", floatX="float64")
            with flags, _own_locator():
                yield pymc
    finally:
        logging.disable(before)


@contextmanager
def _own_locator() -> Iterator[None]:
    """Let PyTensor find its own code, which it cannot if NUMBA_CACHE_LOCATOR_CLASSES is set."""
    from numba import config

    if not (listed := getattr(config, "CACHE_LOCATOR_CLASSES", "")):
        yield
        return
    config.CACHE_LOCATOR_CLASSES = f"{_LOCATOR},{listed}"
    try:
        yield
    finally:
        config.CACHE_LOCATOR_CLASSES = listed


@dataclass(eq=False)
class Nuts:
    """One check's sampler. It counts the divergent steps, and whether any chain stopped short."""

    draws: int  # of each chain
    rng: np.random.Generator
    thin: int = 1  # moves for each draw of `sample`
    divergences: int = 0
    shortest: int | None = None  # the draws of a chain that stopped short
    _compiled: dict[tuple[Density, int], tuple[Any, Any]] = field(default_factory=dict)

    def sample(
        self,
        density: Density,
        data: Mapping[str, Any],
        centre: Floats,
        root: Floats,
        scales: Floats,
    ) -> Floats:
        """Return draws of the parameters, with the axes (chain, draw, parameter).

        Normal(centre, rootᵀ root) is a guess at the posterior, which in most directions is as wide
        as `scales`. It sets only the units in which the sampler moves: a wrong guess costs time,
        and leaves the target as it is.
        """
        size = len(centre)
        length = -(-size // _LENGTH) * _LENGTH
        variances, axes = np.linalg.eigh((root / scales).T @ (root / scales))
        kept = np.abs(variances - 1) >= min(0.3, np.abs(variances - 1).max())
        axes, stretches = axes[:, kept], np.sqrt(np.maximum(variances[kept], 1e-16)) - 1
        units = {"centre": centre, "scales": scales, "axes": axes, "stretches": stretches}
        arrays = {name: np.ascontiguousarray(each) for name, each in {**data, **units}.items()}
        with quiet_pymc() as pm, parallel.single_threaded_blas():
            if (density, length) not in self._compiled:
                self._compiled[density, length] = _compile(pm, density, arrays, length)
            model, gradient = self._compiled[density, length]
            pm.set_data(arrays, model=model)
            z = self.run(
                model,
                gradient,
                length,
                CHAINS,
                [_WARM_UP] + [_SETTLING] * (CHAINS - 1),
                _MOST_STEPS * self.thin * (self.draws + _WARM_UP),
                "HamiltonianMC",
                scaling=np.ones(length),
                step_scale=(length / size) ** 0.25 / 2,
                path_length=_PATH,
                max_steps=_MOST_STEPS,
                target_accept=0.85,
            )[..., :size]
        return np.asarray(centre + scales * (z + z @ axes * stretches @ axes.T))

    @property
    def notes(self) -> Notes:
        """Say how the draws were made."""
        made = Note(
            f"PyMC was given the prior and the likelihood, and ran {CHAINS} chains of "
            f"{counted(self.shortest or self.draws, 'draw')}. Divergent steps: "
            f"{self.divergences:,}."
        )
        cut = Note(
            f"The chains stopped short of {self.draws:,} draws, because their steps were too "
            "costly.",
            advice="A larger draws= lets them work for longer.",
        )
        return (made, cut) if self.shortest else (made,)

    def run(
        self,
        model: Any,
        gradient: Any,
        size: int,
        chains: int,
        warm_ups: Sequence[int],
        steps: float,
        method: str,
        **options: Any,
    ) -> Floats:
        """Draw the vector `z` of a model, with the axes (chain, draw, place).

        A chain with a shorter warm-up than the first goes on with that one's step size. Each may
        take so many leapfrog `steps`. `pm.sample` would swallow Ctrl-C and compile three more
        functions, so the steps are taken here.
        """
        z, draws, nuts = np.empty((chains, self.draws, size)), self.draws, None
        with (
            progress.task("Sampling with PyMC", sum(warm_ups) + chains * draws) as advance,
            quiet_pymc() as pm,
        ):
            for chain, (warm_up, stream) in enumerate(
                zip(warm_ups, self.rng.spawn(chains), strict=True)
            ):
                point = {"z": stream.uniform(-1.5, 1.5, size)}
                if nuts is None or warm_up == warm_ups[0]:
                    nuts = getattr(pm, method)(
                        model=model,
                        logp_dlogp_func=gradient,
                        initial_point=point,
                        rng=stream,
                        **options,
                    )
                draw, taken = -warm_up, 0
                while draw < draws and (taken < steps or draw < _LEAST_DRAWS):
                    if draw == 0 or (draw < 0 and taken > steps / 2):
                        nuts.stop_tuning()
                        draw = 0
                    for _ in range(self.thin):
                        point, (stats,) = nuts.step(point)
                        self.divergences += draw >= 0 and bool(stats["diverging"])
                        taken += stats.get("tree_size", stats.get("n_steps"))
                    if draw >= 0:
                        z[chain, draw] = point["z"]
                    draw += 1
                    advance(1)
                draws = draw
        if draws < self.draws:
            self.shortest = min(self.shortest or draws, draws)
        return z[:, :draws]


def _compile(pm: Any, density: Density, arrays: dict[str, Any], length: int) -> tuple[Any, Any]:
    with pm.Model(model=None, check_bounds=False) as model:
        data = {name: pm.Data(name, each) for name, each in arrays.items()}
        z = pm.Flat("z", shape=length)
        own = z[: data["centre"].shape[0]]
        moved = own + data["axes"] @ (data["stretches"] * (own @ data["axes"]))
        pm.Potential("density", density(pm, data["centre"] + data["scales"] * moved, data))
    origin = {"z": np.zeros(length)}
    gradient = model.logp_dlogp_function(ravel_inputs=True, initial_point=origin, mode="NUMBA")
    gradient.set_extra_values({})
    return model, gradient
