"""The model file: an ``.npz`` of plain arrays with one JSON member, and no pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.estimators.certificate import Evidence
from fewpoints.estimators.condensed import CondensedClassifier
from fewpoints.estimators.coreset_svc import CoresetSVC
from fewpoints.estimators.kernel_machine import KernelMachine
from fewpoints.estimators.nearest_rule import MetricSettings
from fewpoints.estimators.prototype import PrototypeClassifier
from fewpoints.estimators.span import SpanClassifier
from fewpoints.estimators.svc import SVC
from fewpoints.estimators.training_print import TrainingPrint
from fewpoints.files.atomic import replacing
from fewpoints.files.packing import UnstorableError, pack, unpack
from fewpoints.spaces.kernels import KernelSettings
from fewpoints.spaces.similarity import SimilaritySettings

FORMAT_VERSION = 1

_MACHINE = "classes_", "support_", "n_support_", "n_iter_", "_weights", "_intercepts"
# The fitted attributes that every model of a class has.
_ESTIMATORS: dict[Any, tuple[str, ...]] = {
    CondensedClassifier: ("classes_", "support_", "prototype_labels_"),
    PrototypeClassifier: ("classes_", "support_", "prototype_labels_", "path_"),
    SpanClassifier: (
        *("classes_", "support_", "prototype_labels_", "path_", "dual_coef_", "intercept_"),
        *("gamma_", "C_", "_sharpness"),
    ),
    CoresetSVC: (*_MACHINE, "margin_", "gamma_"),
    SVC: (*_MACHINE, "duality_gap_", "fit_status_", "class_weight_", "shape_fit_"),
}
_BY_NAME = {kind.__name__: kind for kind in _ESTIMATORS}
_SOMETIMES = "n_features_in_", "feature_names_in_", "table_layout_", "suspects_", "path_", "margin_"
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, EOFError, OSError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error),
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file, whole or not at all.

    A callable metric or kernel is left out, and so are kept examples that are not plain data
    (numbers, text, arrays, and lists, tuples, sets or dicts of those). :func:`load`
    takes them back.

    Parameters
    ----------
    model : a fitted classifier of this package
    path : str or path
        Used as given, with no suffix added.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> model = CondensedClassifier().fit([[0], [1], [9]], ["low", "low", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, pathlib.Path(folder, "model.npz"))
    ...     load(pathlib.Path(folder, "model.npz")).predict([[7]]).tolist()
    ['high']
    """
    name = type(model).__name__
    if type(model) not in _ESTIMATORS:
        raise TypeError(f"save takes a fitted {' or '.join(_BY_NAME)}, not a {name}.")
    model._require_fitted()
    params, settings, extras = model.get_params(deep=False), model._settings, dict[str, Any]()
    # The file describes the distance or kernel that was fitted, whatever was set since.
    for key in {"metric", "kernel"} & set(params):
        params[key] = None if callable(getattr(settings, key)) else getattr(settings, key)
    if "metric_params" in params:
        keywords = settings.metric_params
        params["metric_params"] = keywords if keywords or model.metric_params == {} else None
    if "kernel" in params:
        extras["compares_by"] = "metric" if settings.kernel is None else "kernel"
        extras["kernel_numbers"] = (
            float(settings.gamma),
            int(settings.degree),
            float(settings.coef0),
        )
    if isinstance(model.class_weight, Mapping):
        params["class_weight"] = dict(model.class_weight)
    if isinstance(model.random_state, np.random.RandomState):
        params["random_state"] = None  # The fit has used it up, so it could repeat nothing.
    arrays: list[Array] = []
    fitted = {
        key: getattr(model, key)
        for key in _ESTIMATORS[type(model)] + _SOMETIMES
        if hasattr(model, key)
    }
    try:
        packed_params = pack(params, arrays)
    except UnstorableError as error:
        raise TypeError(f"{error} Bind it into the metric with functools.partial.") from None
    header = {
        "format": "fewpoints",
        "version": FORMAT_VERSION,
        "estimator": name,
        "params": packed_params,
        "fitted": pack(fitted, arrays),
        "evidence": model._evidence and model._evidence._asdict(),
        "training_print": pack(model._training_print._asdict(), arrays),
        **extras,
    }
    n_needed = len(arrays)
    try:
        header["prototypes"] = pack(model.prototypes_, arrays)
    except UnstorableError:
        del arrays[n_needed:]
    members = {f"array_{position}": array for position, array in enumerate(arrays)}
    members["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as file:
        np.savez_compressed(file, allow_pickle=False, **members)


def load(
    path: str | os.PathLike[str], *, metric: Any = None, kernel: Any = None, prototypes: Any = None
) -> Any:
    """Read a model that :func:`save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
    metric : callable, optional
        The model's metric, if that was a callable.
    kernel : callable, optional
        The model's kernel, if that was a callable.
    prototypes : collection, optional
        The model's ``prototypes_``, in order, if the file could not hold them.

    Returns
    -------
    The fitted model, with its certificate.
    """
    header, arrays = _read(path)
    try:
        params = unpack(header["params"], arrays)
        model = _BY_NAME[header["estimator"]](**params)
        fitted = unpack(header["fitted"], arrays)
        for key in _ESTIMATORS[type(model)] + tuple(key for key in _SOMETIMES if key in fitted):
            setattr(model, key, fitted[key])
        model._evidence = header["evidence"] and Evidence(**header["evidence"])
        model._training_print = TrainingPrint(**unpack(header["training_print"], arrays))
        stored = unpack(header.get("prototypes"), arrays)
        numbers = header["kernel_numbers"] if "kernel" in params else ()
        own = header.get("compares_by", "metric")
        stated = params[own]
    except _DAMAGE as error:
        raise _damaged(path, error) from None
    given = {"metric": metric, "kernel": kernel}
    other = "metric" if own == "kernel" else "kernel"
    if given[other] is not None:
        raise ValueError(f"The model in {path} has no {other}, so {other}= does not apply.")
    if given[own] is not None and not callable(given[own]):
        raise ValueError(f"{own}= brings back a callable; a named {own} is in the file.")
    setattr(model, own, _one_of(stated, given[own], own, path))
    if isinstance(model, KernelMachine):
        model._settings = KernelSettings(model.kernel, *numbers)
    elif isinstance(model, SpanClassifier):
        model._settings = SimilaritySettings(
            model.metric, copy(model.metric_params), model.kernel, *numbers
        )
    else:
        model._settings = MetricSettings(model.metric, dict(model.metric_params or {}))
    space = model._fitted_space()
    model.prototypes_ = space.collect(_one_of(stored, prototypes, "prototypes", path))
    count = len(space.prepare(model.prototypes_))
    labelled = (
        model.n_support_.sum() if isinstance(model, KernelMachine) else len(model.prototype_labels_)
    )
    if not count == len(model.support_) == labelled:
        raise ValueError(f"The model in {path} keeps {len(model.support_)} examples, not {count}.")
    return model


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Tell whether a file is a model that this release can read."""
    try:
        _read(path)
    except ValueError:
        return False
    return True


def _one_of(stored: Any, given: Any, name: str, path: str | os.PathLike[str]) -> Any:
    if stored is None and given is None:
        raise ValueError(f"{path} could not hold its model's {name}: use load(path, {name}=...).")
    if stored is not None and given is not None:
        raise ValueError(f"{path} holds its model's {name}, so {name}= does not apply.")
    return given if stored is None else stored


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[int, Array]]:
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                if header["format"] != "fewpoints":
                    raise ValueError("it has another format")
                if header["version"] <= FORMAT_VERSION:
                    return header, {i: archive[f"array_{i}"] for i in range(len(archive) - 1)}
        except _DAMAGE as error:
            raise _damaged(path, error) from None
    raise ValueError(
        f"{path} has format version {header['version']}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade fewpoints to open it."
    )


def _damaged(path: str | os.PathLike[str], error: Exception) -> ValueError:
    return ValueError(f"{path} is not a fewpoints model file, or is damaged ({error}).")
