"""Moving a suspended instance to a new version of its program. No I/O.

Invariant: a move never repeats a finished step and never skips a new one. In any doubt the instance
stays. Deciding needs only a `Place`, so it is done once for all the instances that stand alike.
"""
