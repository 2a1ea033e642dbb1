"""The section in which a reader puts questions to the model."""

from collections.abc import Callable

from bnpost.core.domain import Domain
from bnpost.core.mixture import Ensemble
from bnpost.core.model import Model
from bnpost.display.page import Panel, Paragraph, Section
from bnpost.report import panel_draws, panel_normals, panel_tables
from bnpost.report.panel_tables import TooLargeError
from bnpost.report.profiles import LEVEL
from bnpost.report.subject import Subject

MAX_STATES = 2000
_TITLE = "Ask the report"


def of_network(model: Model) -> Section:
    """Return the panel of a network whose tables are known."""
    ensemble = Ensemble.of(model)
    return _section(model.domain, "elimination.js", lambda: panel_tables.packed(ensemble, 0))


def of_posterior(post: Subject) -> Section:
    """Return the panel of a posterior."""
    domain, seed = post._state.domain, post._state.setup.seed
    if (drawn := post._drawn) is not None:
        if post._state.setup.prior.linear:
            return _section(domain, "conditioning.js", lambda: panel_normals.packed(drawn))
        return _section(domain, "weighting.js", lambda: panel_draws.packed(drawn))
    return _section(domain, "elimination.js", lambda: panel_tables.packed(post._ensemble, seed))


def _section(
    domain: Domain, engine: str, pack: Callable[[], tuple[dict[str, object], str]]
) -> Section:
    """Return the panel with its instructions, or the reason why it is left out."""
    try:
        if (bars := sum(domain.cards)) > MAX_STATES:
            raise TooLargeError(f"it would have {bars:,} bars (the limit is {MAX_STATES:,})")
        model, remark = pack()
    except TooLargeError as reason:
        text = f"The panel for asking questions is left out, because {reason}."
        return Section(_TITLE, [Paragraph(f"{text} bnpost itself can still be asked.")])
    guide = "Choose a state to suppose that you observed it, and every bar moves. Choose it again "
    guide += "to take it back."
    if model.get("sliders"):
        guide += " For a number, you can also slide to a value or type one."
    if model["draws"]:
        guide += " The bars are the model's answers, and not counts of the cases. The line on each "
        guide += f"is its {LEVEL:.0%} credible interval."
    small_print = (
        "To observe is to look only at the cases that happen to have a state. To set by "
        "intervention is to force that state on every case, as an experiment would. That reads the "
        "arrows as causes, and assumes that no two variables share a cause that the model lacks."
    )
    asking = Panel(domain, model | {"level": LEVEL}, engine)
    closing = Paragraph(f"{small_print} {remark}".strip(), quiet=True)
    return Section(_TITLE, [Paragraph(guide), asking, closing])
