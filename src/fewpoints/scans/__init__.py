"""Passes over all rows: threads, tiles, and the reductions that solvers ask for.

A solver alternates a small step on the kept rows with a *scan*: a function of one
shard that updates that shard's per-row state and returns little. Solvers name rows by
*tag*, a distinct random integer that stands in for a shuffle. Every "first" and every
tie goes to the lowest tag, so the result does not depend on shards or threads.
"""
