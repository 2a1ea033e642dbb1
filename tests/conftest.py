"""Fixtures that several files share."""

from browsers import browser, engines, read  # noqa: F401
