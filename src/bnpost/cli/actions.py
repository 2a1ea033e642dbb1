"""What each command does: a few calls of the API, and a result to print."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd
import typer

import bnpost as bp
from bnpost.cli import sources, syntax
from bnpost.cli.options import Source, Texts
from bnpost.core.domain import Domain
from bnpost.core.errors import BnpostError
from bnpost.display.page import destination

Model = bp.Network | bp.Posterior


@dataclass(frozen=True)
class Outcome:
    """A command's result, as text for a person and as fields for a program."""

    text: str
    fields: dict[str, Any]

    def show(self, as_json: bool) -> None:
        """Print the one or the other."""
        typer.echo(json.dumps(self.fields, indent=2, default=str) if as_json else self.text)


@dataclass(frozen=True)
class Question:
    """The options of `bnpost query`."""

    targets: list[str]
    given: Texts
    do: Texts
    cause: str | None
    baseline: str | None
    to: Texts
    level: float
    weighting: bool

    def read(self, domain: Domain) -> tuple[list[str], dict[str, Any]]:
        """Return the targets, and the other arguments of `query` or `effect`."""
        targets = syntax.variables("TARGET", self.targets, domain)
        options: dict[str, Any] = {
            "given": syntax.findings("--given", self.given, domain),
            "do": syntax.findings("--do", self.do, domain),
            "level": self.level,
        }
        if self.cause is None:
            if self.baseline is not None or self.to:
                raise BnpostError(f"{'--to' if self.to else '--baseline'} needs --cause.")
            return targets, options | {"method": "weighting" if self.weighting else "exact"}
        if len(targets) != 1 or self.weighting:
            raise BnpostError("--cause takes one TARGET, and no --weighting.")
        cause = domain.variables[domain.id(self.cause, "--cause")]
        baseline = None if self.baseline is None else syntax.finding(cause, self.baseline)
        to = [syntax.finding(cause, text) for text in syntax.items(self.to)] or None
        return targets, options | {"cause": cause.name, "baseline": baseline, "to": to}


def query(source: Source, question: Question) -> Outcome:
    """Answer a question."""
    sources.guard(source)
    model = sources.model(source, question.read)
    targets, options = question.read(model._domain)
    result: bp.Answer | bp.Effect
    if question.cause is None:
        result = model.query(targets, seed=source.seed, **options)
        fields: dict[str, Any] = {"targets": result.targets, "answer": _rows(result.table)}
        fields |= _beside(result)
    else:
        result = model.effect(targets[0], seed=source.seed, **options)
        fields = {
            name: getattr(result, name) for name in ("target", "cause", "baseline", "no_path")
        }
        fields["effect"] = _rows(result.table)
        if result._distribution.support.has_mean:
            fields["means"] = _rows(result.means)
    terms = {"given": result.given, "do": result.do, "level": result.level}
    return Outcome(repr(result), fields | terms | {"notes": [*result.notes, *model.notes]})


def _beside(answer: bp.Answer) -> dict[str, Any]:
    """Return the mean and the matching cases, where the answer has them."""
    fields: dict[str, Any] = {}
    if answer._distribution is not None and answer._distribution.support.has_mean:
        fields["mean"] = {name: getattr(answer.mean, name) for name in ("value", "lower", "upper")}
    if (matching := answer.matching) is not None:
        fields["matching"] = {"n": matching.n, "shares": _rows(matching.table.to_frame("share"))}
    return fields


def check(source: Source, output: Path | None) -> Outcome:
    """Run the cross-check."""
    sources.guard(source, output)
    post = as_posterior(sources.model(source), "bnpost check")
    checked = post.check(seed=_seed(source, post))
    if output is not None:
        checked.report(output)
    overview = [checked.overview.to_string(index=False)] if len(checked.overview) else []
    return Outcome(
        "\n".join([f"{checked.verdict}: {checked.summary}", *overview, *checked.notes]),
        {
            "verdict": checked.verdict,
            "summary": checked.summary,
            "comparisons": records(checked.table),
            "notes": checked.notes,
        },
    )


def lecture(output: Path, seed: int) -> Outcome:
    """Write the lecture."""
    from bnpost.lecture import write

    path = str(write(destination(output), seed=seed))
    return Outcome(path, {"report": path})


def as_posterior(model: Model, what: str) -> bp.Posterior:
    """Refuse a network where `what` needs cases."""
    if not isinstance(model, bp.Posterior):
        raise BnpostError(f"{what} needs a table of cases or a saved posterior, not a network.")
    return model


def _seed(source: Source, post: bp.Posterior) -> int:
    return post.seed if source.seed is None else source.seed


def records(table: pd.DataFrame) -> Sequence[dict[Any, Any]]:
    """Return a dict per row. JSON has no NaN and no infinity, so those become null."""
    return (
        table.astype(object).mask(table.isna() | table.isin([inf, -inf]), None).to_dict("records")
    )


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Keep a row's states apart from its figures, as a variable may be called "lower"."""
    keys = table.index.to_frame(index=False).to_dict("records")
    return [{"states": key, **row} for key, row in zip(keys, records(table), strict=True)]
