"""Distances, behind one seam.

::

    the user's X --collect--> array, CSR or list --prepare--> Examples

    Examples x Examples --block----> every distance, at the precision asked for
                        --within---> the pairs inside a radius      } exact
                        --nearest--> each row's nearest references  }

*Exact* means that each distance is a float64 function of its two examples alone, not
of the batch, tile, thread or container they came in. Fast arithmetic may rule pairs
out, under a bound on its error, but it never decides. That is why any sharding gives
the same model, and why the model that is certified is the model that predicts.

Nothing here assumes the triangle inequality, and nothing here starts a thread.
"""

from fewpoints.spaces.base import Examples, Neighbours, Space
from fewpoints.spaces.containers import joined, take
from fewpoints.spaces.table import METRICS, make_space

__all__ = ["METRICS", "Examples", "Neighbours", "Space", "joined", "make_space", "take"]
