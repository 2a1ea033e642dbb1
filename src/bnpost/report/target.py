"""Lay out what goes with a target: on the first screen, and as a chart for each variable."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from bnpost.core import budgets, progress
from bnpost.core.arrays import Floats
from bnpost.core.domain import Variable
from bnpost.core.notes import outcome, word
from bnpost.core.wording import chance, counted, percent, rounded, series
from bnpost.render.page import (
    FEW_CASES,
    LEVEL,
    Block,
    Box,
    Figure,
    Gap,
    Grid,
    Paragraph,
    Section,
    Table,
    prepared,
)
from bnpost.report.profiles import Drivers, Profile, curve
from bnpost.report.subject import Subject

_ON_FIRST_SCREEN = 5
_CHARTS, _CHARTED_STATES = 9, 12
_SHORT = 14  # letters of a name that is repeated in a cell


def subject(profile: Profile) -> str:
    """Say what a profile's figures are."""
    target = profile.target
    if profile.focus is None:
        return f"mean of {target.title}"
    return f"chance of {outcome(target, word(target, target.states[profile.focus]))}"


def figure(profile: Profile, value: float) -> str:
    """Write one of a profile's figures."""
    if profile.focus is None:
        return rounded(value, profile.spread)
    return f"{value:.0%}" if 0.095 <= value < 0.985 else percent(value)


def gap(profile: Profile, value: float) -> str:
    """Write a difference between two of a profile's figures."""
    return figure(profile, value) if profile.focus is None else f"{rounded(100 * value, 10)} points"


def state(profile: Profile, place: int) -> str:
    """Name one of a profile's states."""
    return word(profile.given, profile.given.states[profile.states[place]])


def _entry(profile: Profile, place: int) -> str:
    given = profile.given
    bare = (given.numeric or given.bins) and not given.state_labels
    joint = (
        f"where {given.title} is"
        if bare and len(given.title) <= _SHORT
        else "at"
        if bare
        else "for"
    )
    return f"{figure(profile, profile.figures[0, place])} {joint} {state(profile, place)}"


def sentence(profile: Profile) -> str:
    """Say how far a profile moves, between its ends."""
    given, (high, low) = profile.given.title, profile.ends
    write = partial(figure, profile) if profile.focus is None else percent
    top, bottom = (write(profile.figures[0, end]) for end in (high, low))
    return (
        f"Where {given} is {state(profile, high)}, the {subject(profile)} comes to {top}. Where "
        f"{given} is {state(profile, low)}, it comes to {bottom}."
    )


def contradiction(profile: Profile) -> str | None:
    """Say where the counted cases contradict a profile, if they do."""
    if (place := profile.contradicted) is None or profile.counted is None:
        return None
    cases, seen = profile.counted[place, :2]
    return (
        f"Where {profile.given.title} is {state(profile, place)}, the model puts the "
        f"{subject(profile)} at {figure(profile, profile.figures[0, place])}, but the "
        f"{counted(round(cases), 'case')} there show {figure(profile, seen)}."
    )


def summary(drivers: Drivers, nuances: Sequence[str]) -> Box:
    """Tabulate the variables that go with the target most."""
    name, shown = drivers.target.title, drivers.found[:_ON_FIRST_SCREEN]
    title = f"What goes with {name}"
    if not shown:
        text = f"The model finds no variable that clearly goes with {name}."
        return Box(title, [Paragraph(text), *map(Paragraph, nuances)], "good")
    if drivers.overall is None:
        text = f"Each row gives the chance of the state of {name} that moves most."
    else:
        overall = figure(shown[0], drivers.overall)
        text = f"Overall, the {subject(shown[0])} is {overall}."
    header = ["Most telling first", "Highest", "Lowest", f"Gap, {LEVEL:.0%} interval"]
    text += " Each bar runs from the lowest figure to the highest."
    blocks: list[Block] = [Paragraph(text), Table(header, [_row(p, drivers) for p in shown])]
    blocks += map(Paragraph, nuances)
    after = []
    if more := [profile.given.title for profile in drivers.found[len(shown) :]]:
        after.append(f"Less telling alone: {series(more, most=budgets.PROFILES)}.")
    if drivers.linked:
        linked = series(drivers.linked, most=budgets.PROFILES)
        after.append(f"Still telling when the rest is known: {linked}.")
    if _shows_codes(drivers, shown):
        after.append("States are as the table codes them.")
    if after:
        blocks.append(Paragraph(" ".join(after)))
    return Box(title, blocks, "good")


def _shows_codes(drivers: Drivers, shown: Iterable[Profile]) -> bool:
    return any(map(_is_coded, (drivers.target, *(profile.given for profile in shown))))


def _is_coded(variable: Variable) -> bool:
    codes = [tuple(range(first, first + len(variable.states))) for first in (0, 1)]
    return variable.states in codes and len(variable.states) <= 5 and not variable.state_labels


def _row(profile: Profile, drivers: Drivers) -> list[object]:
    high, low = profile.figures[0, profile.ends]
    name = profile.given.title
    if drivers.overall is None and profile.focus is not None:
        name += f" (for {word(profile.target, profile.target.states[profile.focus])})"
    ends = [_entry(profile, place) for place in profile.ends]
    if profile.focus is None:
        size, lower, upper = (figure(profile, each) for each in profile.gap)
        means = [each.figures[0, each.ends] for each in drivers.found[:_ON_FIRST_SCREEN]]
        start, end = (np.array([low, high]) - np.min(means)) / np.ptp(means)
        return [name, *ends, Gap(size, f"{lower} to {upper}", start, end)]
    size, lower, upper = (f"{100 * each:.{int(high - low < 0.095)}f}" for each in profile.gap)
    return [name, *ends, Gap(f"{size} points", f"{lower} to {upper}", low, high)]


def charts(post: Subject, drivers: Drivers) -> Section:
    """Draw the target across each variable that goes with it, or that the cases say does."""
    name = drivers.target.title
    missed = [
        each
        for each in drivers.others
        if each.contradicted is not None or each.given.title in drivers.linked
    ]
    shown = [*drivers.found[: _CHARTS - len(missed[:3])], *missed[:3]]
    text = (
        f"Each chart takes one variable alone, with the others left as they come. Blue is the "
        f"model's answer, with its {LEVEL:.0%} interval. An orange point is counted in the cases, "
        f"where there are {FEW_CASES} or more. The variables come in the order of how much each "
        f"tells about {name}, which also depends on how common its states are."
    )
    drawn = []
    with progress.task("Drawing a chart for each variable", len(shown)) as advance:
        for profile in shown:
            drawn.append(prepared(_chart(post, profile, drivers)))
            advance(1)
    blocks: list[Block] = [Paragraph(text), Grid(drawn)] if shown else []
    return Section(f"{name}, variable by variable", [*blocks, *_remarks(drivers, shown)])


def _remarks(drivers: Drivers, shown: list[Profile]) -> Iterator[Block]:
    if more := [each.given.title for each in drivers.found if each not in shown]:
        yield Paragraph(f"Less telling, and not drawn: {series(more, budgets.PROFILES)}.")
    if idle := [each.given.title for each in drivers.others if each not in shown]:
        yield Paragraph(
            f"Taken alone, the model finds no clear association with "
            f"{series(idle, budgets.PROFILES, 'or')}. That does not rule out an effect."
        )
    if drivers.unasked:
        text = f"To bound the work, the model was asked about the {len(drivers.every)} variables "
        yield Paragraph(
            f"{text}that the counts and the graph point to, and not about "
            f"{series(drivers.unasked, 40, 'or')}."
        )


def _chart(post: Subject, profile: Profile, drivers: Drivers) -> Block:
    from bnpost.render import charts

    given = profile.given
    bare = given.numeric and not given.bins and not given.state_labels
    prefix = f"{given.title} is " if bare else ""
    places = np.arange(len(profile.states))
    if cut := len(places) > _CHARTED_STATES:
        half = _CHARTED_STATES // 2
        places = np.delete(np.argsort(-profile.figures[0], kind="stable"), slice(half, -half))
    x: Floats | list[str] = [prefix + state(profile, place) for place in places.tolist()]
    values, points, along = profile.values[places], None, ""
    if smooth := curve(post, profile):
        (x, values, points), along, cut = smooth, profile.given.title, False
    elif profile.counted is not None:
        enough = np.flatnonzero(profile.counted[places, 0] >= FEW_CASES)
        points = np.column_stack([enough, profile.counted[places[enough], 1]])
    share = profile.focus is not None
    drawn = charts.curve(along, subject(profile), x, values, share=share, counted=points)
    direct = drivers.direct[profile.given.name]
    caption = f"The probability of a direct link is {chance(direct)}"
    indirect = direct < 0.2 and profile in drivers.found
    caption += ", so the association runs by way of other variables." if indirect else "."
    if cut:
        among = "its" if len(profile.states) == len(given.states) else "the commonest"
        caption += f" These are the highest and the lowest of {among} {len(profile.states)} states."
    caption += f" {contradiction(profile) or ''}"
    return Section(profile.given.title, [Figure(drawn, caption.strip())])
