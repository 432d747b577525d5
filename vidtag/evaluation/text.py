"""Figures as the table and the page show them."""

from math import isnan


def figure(value: float) -> str:
    return "-" if isnan(value) else f"{value:.3f}"


def with_spread(value: float, spread: float) -> str:
    return figure(value) if isnan(spread) else f"{figure(value)} ±{figure(spread)}"
