"""Trials: the real engine on a store in memory and a clock that moves when told."""

from qoqivm.testing.trial import Trial

__all__ = ["Trial"]
