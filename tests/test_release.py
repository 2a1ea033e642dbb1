"""A program written against the released main keeps working, and keeps its figures."""

import json
from pathlib import Path

import numpy as np
import pytest
import release

STORED = [
    json.loads((Path(__file__).parent / "stored" / f"release-{commit}.json").read_text())
    for commit in release.RELEASES
]
PINNED = {name: figures for each in STORED for name, figures in each.items()}
# The manual shows no member of a prior, and not these of Cases.
UNDOCUMENTED = {"Cases.binning_notes", "Cases.with_numbers"}
PRIORS = {"K2", "BDeu", "BDe", "BGe", "Regression"}


def compare(part, names=None, **tolerance):
    found = release.figures(part)
    for name in names or PINNED[part.__name__]:
        pinned = PINNED[part.__name__][name]
        if np.asarray(pinned).dtype.kind == "U":
            assert found[name] == pinned
        else:
            np.testing.assert_allclose(found[name], pinned, err_msg=name, **tolerance)


@pytest.mark.parametrize("part", release.EXACT)
def test_exact_figures_stay(part):
    compare(part, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("part", [each for each in release.SAMPLED if each != release.regression])
@pytest.mark.slow
def test_sampled_figures_stay_within_monte_carlo_error(part):
    # The bounds of a forecast are quantiles of sampled paths.
    compare(part, rtol=0.025 * (part is release.linear_gaussian), atol=0.02)


@pytest.mark.slow
def test_the_corrected_regression_answers_broad_questions_much_as_the_released_one():
    broad = ["query", "mean", "range", "joint", "marginals", "missing"]
    compare(release.regression, broad, rtol=0, atol=0.1)


@pytest.mark.parametrize("stored", STORED, ids=release.RELEASES)
def test_every_call_keeps_its_arguments_and_defaults(stored):
    found = release.signatures()
    for name, pinned in stored["signatures"].items():
        if name.rpartition(".")[0] in PRIORS or name in UNDOCUMENTED:
            continue
        assert [each for each in pinned if each not in found[name]] == [], name
        positional = [each for each in pinned if "POSITIONAL" in each[1]]
        assert found[name][: len(positional)] == positional, name
        added = [each for each in found[name] if each not in pinned]
        assert not [each for each in added if "_empty" in each[2] and "VAR" not in each[1]], name
