"""Fixtures that several files share."""

from browsers import browser, read  # noqa: F401
