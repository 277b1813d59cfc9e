"""From a Dask collection and its labels to a sample, in one reading of the source."""

import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.errors import RowError
from fewpoints.labels import check_weights, class_factors, encode_labels, require_weight
from fewpoints.lazy import partitions
from fewpoints.lazy.cluster import ClusterShards
from fewpoints.lazy.sample import Shard, ShardedSample
from fewpoints.lazy.streamed import StreamedShards
from fewpoints.scans.sample import draw_seed, tags_from
from fewpoints.scans.workers import Workers
from fewpoints.spaces import take
from fewpoints.spaces.base import Domain, is_table

# Up to here rows get the tags that they would in memory, and so the same model.
_MOST_SHUFFLED, _TAG_BITS = 2**21, 62


class _Survey(NamedTuple):
    """What the driver learns of a partition."""

    place: int
    n_rows: int
    n_bytes: int = 0
    classes: Any = None
    # For each of those, the rows of positive weight, and their total weight.
    sizes: Any = None
    totals: Any = None
    # One example, and for a data frame the names of its columns.
    first: Any = None
    header: Any = None
    # Changes with the order of the rows.
    checksum: int = 0
    # Only the driver knows where a partition's rows begin.
    error: RowError | None = None


class _Part(NamedTuple):
    survey: _Survey
    collection: Any = None
    examples: Any = None
    codes: Any = None
    weights: Any = None

    @property
    def n_bytes(self) -> int:
        return self.survey.n_bytes


def _checksum(space: Domain[Any], examples: Any, codes: Array) -> int:
    some = examples.take(np.arange(0, len(codes), len(codes) // 16 + 1))
    # Objects may be known by their addresses, which differ between readings.
    prints = b"" if space.takes == "objects" else some.fingerprints().tobytes()
    return zlib.crc32(prints + codes.tobytes())


def _read(space: Domain[Any], place: int, X: Any, y: Any, sample_weight: Any) -> _Part:
    from dask.sizeof import sizeof

    count = partitions.n_rows(X)
    if y is not None and (n_labels := partitions.n_rows(y)) != count:
        raise ValueError(
            f"Partition {place} of X has {count:,} rows, but that of y has {n_labels:,}. Give them "
            "the same partitions, or pass y as an array with known chunks."
        )
    if not count:
        return _Part(_Survey(place, 0))
    try:
        collection = space.collect(X)
        if isinstance(collection, np.ndarray):  # The prepared examples can then share it.
            collection = np.ascontiguousarray(collection)
        examples = space.prepare_sample(collection)
        (classes, codes), weights = encode_labels(y, count), check_weights(sample_weight, count)
    except RowError as error:
        return _Part(_Survey(place, count, error=error))
    sizes, totals = (np.bincount(codes, each, len(classes)) for each in (weights > 0, weights))
    first, header = take(collection, np.arange(1)), X.head(1) if is_table(X) else None
    survey = _Survey(
        place,
        count,
        sizeof(collection) + 48 * count,
        classes,
        sizes,
        totals,
        first,
        header,
        _checksum(space, examples, codes),
    )
    return _Part(survey, collection, examples, codes, weights)


class _Plan(NamedTuple):
    """How one partition's rows join the sample."""

    first_number: int
    first_present: int
    checksum: int
    # For each of the partition's classes.
    codes: Array
    factors: Array


def _tags(seed: Array, start: int, count: int, total: int) -> Array:
    if total <= _MOST_SHUFFLED:
        return tags_from(seed, total)[start : start + count].copy()
    # Each step is one-to-one, so shards give out distinct tags with no word between them.
    mask, bits = np.uint64(2**_TAG_BITS - 1), np.arange(start, start + count, dtype=np.uint64)
    for key in np.random.default_rng(seed).integers(2**_TAG_BITS, size=4, dtype=np.uint64):
        bits = (bits + key) * (key | np.uint64(1)) & mask
        bits ^= bits >> np.uint64(_TAG_BITS // 2)
    return bits.astype(np.intp)


def _tagged(part: _Part, plans: dict[int, _Plan], seed: Array, total: int) -> Shard:
    plan, (_, collection, examples, codes, given) = plans[part.survey.place], part
    if part.survey.checksum != plan.checksum:
        raise partitions.unsteady("A partition was lost, and came back with other rows.")
    factors = plan.factors[codes]
    present, weights = np.flatnonzero((given > 0) & (factors > 0)), given * factors
    if len(present) < len(codes):
        collection, examples = take(collection, present), examples.take(present)
    tags = _tags(seed, plan.first_present, len(present), total)
    shard = Shard(
        examples,
        plan.codes[codes[present]],
        tags,
        weights[present],
        plan.first_number + present,
        collection,
    )
    shard.tag_order  # noqa: B018  Worked out once, so that it is stored with the shard.
    return shard


class Reading(NamedTuple):
    """A sample, with what an estimator records of it."""

    sample: ShardedSample
    classes: Array
    n_classes_given: int
    ignored: Counter[Any]
    first: Any
    header: Any


def _checked(space: Domain[Any], surveys: list[_Survey]) -> list[tuple[int, _Survey]]:
    """Return the surveys of partitions that have rows, each with its first row's number."""
    starts = np.cumsum([0, *(each.n_rows for each in surveys)]).tolist()
    filled = [(start, each) for start, each in zip(starts, surveys, strict=False) if each.n_rows]
    if not filled:
        raise ValueError("X is empty: at least one row is needed.")
    for start, survey in filled:
        if survey.error:
            raise RowError(start + survey.error.row, survey.error.problem)
        space.check_comparable(*(space.prepare(each.first) for each in (survey, filled[0][1])))
        names, expected = (
            list(getattr(each.header, "columns", ())) for each in (survey, filled[0][1])
        )
        if names != expected:
            raise ValueError(f"Partition {survey.place} of X has other columns than the first.")
    return filled


def _all_classes(surveys: list[_Survey]) -> tuple[Array, list[Array]]:
    """Return the classes, and where each partition's are among them."""
    lists = [each.classes for each in surveys]
    if len({isinstance(each[0], str) for each in lists}) > 1:
        raise ValueError("y mixes text and numbers: its partitions have labels of both kinds.")
    classes, codes = encode_labels(np.concatenate(lists), sum(map(len, lists)))
    return classes, np.split(codes, np.cumsum(list(map(len, lists)))[:-1])


@contextmanager
def read_labelled(
    space: Domain[Any],
    data: tuple[Any, Any, Any],
    class_weight: Any,
    random: np.random.RandomState,
    workers: Workers,
) -> Iterator[Reading]:
    """Hold X, y and the weights as shards, for as long as the block lasts."""
    if space.takes == "matrix":
        raise ValueError(
            "A precomputed matrix cannot be a Dask collection. Pass the examples, and a metric."
        )
    dask, client = partitions.require_dask(), partitions.client_in_use()
    reader, shared = dask.delayed(_read, pure=False), dask.delayed(space, traverse=False)
    tasks = [reader(shared, place, *each) for place, each in enumerate(partitions.in_step(*data))]
    workers.hold_blas()
    with tempfile.TemporaryDirectory(
        prefix="fewpoints-",
        dir=dask.config.get("temporary-directory", None),
        ignore_cleanup_errors=True,
    ) as folder:
        parts = (
            ClusterShards.of(tasks, client) if client else StreamedShards.of(tasks, folder, workers)
        )
        reading = _assembled(space, parts, class_weight, draw_seed(random), workers)
        del parts
        yield reading


def _assembled(
    space: Domain[Any],
    parts: ClusterShards | StreamedShards,
    class_weight: Any,
    seed: Array,
    workers: Workers,
) -> Reading:
    starts, surveys = zip(*_checked(space, parts.scan(lambda part: part.survey)), strict=True)
    classes, places = _all_classes(list(surveys))
    sizes, totals = np.zeros(len(classes), np.intp), np.zeros(len(classes))
    for survey, own in zip(surveys, places, strict=True):
        sizes[own] += survey.sizes.astype(np.intp)
        totals[own] += survey.totals
    with np.errstate(over="ignore", invalid="ignore"):
        factors = class_factors(class_weight, classes, np.arange(len(classes)), totals)
        require_weight(totals * factors)
    has_rows, plans, total = totals * factors > 0, {}, 0
    for start, survey, own in zip(starts, surveys, places, strict=True):
        if count := int(survey.sizes[has_rows[own]].sum()):
            plans[survey.place] = _Plan(
                start, total, survey.checksum, (np.cumsum(has_rows) - 1)[own], factors[own]
            )
            total += count
    shards = parts.only(list(plans)).derive(_tagged, plans, seed, total)
    limit = total if total <= _MOST_SHUFFLED else 2**_TAG_BITS
    row_bytes = sum(each.n_bytes for each in surveys) / sum(each.n_rows for each in surveys)
    ignored = Counter(
        dict(zip(classes[~has_rows].tolist(), sizes[~has_rows].tolist(), strict=True))
    )
    sample = ShardedSample(space, shards, workers, sizes[has_rows], limit, row_bytes)
    return Reading(
        sample, classes[has_rows], len(classes), +ignored, surveys[0].first, surveys[0].header
    )
