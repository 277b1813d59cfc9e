"""Data in Dask collections. Nothing here imports Dask until such data arrives.

::

    X, y --partitions--> parts --survey--> classes, sizes --tag--> ShardedSample

The solvers see that sample as they see one in memory: they scan its shards, and fetch a few
rows. Where the shards live is up to ``streamed`` (this process and its disk) or ``cluster``.
"""
