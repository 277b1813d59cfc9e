"""From the options of ``fit`` to an unfitted model."""

import ast
import math
import re
import sys
from fractions import Fraction
from typing import Any

from fewpoints.estimators.condensed import CondensedClassifier
from fewpoints.estimators.coreset_svc import CoresetSVC
from fewpoints.estimators.prototype import PrototypeClassifier
from fewpoints.estimators.span import SpanClassifier
from fewpoints.estimators.svc import SVC
from fewpoints.spaces import make_space
from fewpoints.spaces.kernels import KernelSettings, make_kernel

_MODELS: dict[str, Any] = {
    "span": SpanClassifier,
    "prototype": PrototypeClassifier,
    "condensed": CondensedClassifier,
    "svc": SVC,
    "coreset": CoresetSVC,
}
# These have options of their own.
_NOT_PARAMS = {
    "kernel",
    "metric",
    "metric_params",
    "n_prototypes",
    "n_jobs",
    "random_state",
    "verbose",
}


def configure(
    kind: str,
    choices: dict[str, Any],
    keep: str | None,
    params: list[str],
    seed: int,
    jobs: int | None,
) -> Any:
    """Return the model. ``choices`` holds options named after parameters, None if not given."""
    model = _MODELS[kind](random_state=seed, n_jobs=jobs, verbose=sys.stderr.isatty())
    known = model.get_params()
    for name, value in choices.items():
        if value is None or value is False:
            continue
        if name not in known:
            raise ValueError(f"--{name} does not apply to --model {kind}.")
        model.set_params(**{name: value.lower() if isinstance(value, str) else value})
    if keep is not None:
        if "n_prototypes" not in known:
            raise ValueError(f"--keep does not apply to --model {kind}.")
        model.set_params(n_prototypes=_parse_keep(keep))
    names = {name.lower(): name for name in known if name not in _NOT_PARAMS}
    for key, value in map(_parse_param, params):
        if key.lower() in names:
            model.set_params(**{names[key.lower()]: value})
        elif "metric_params" in known and getattr(model, "kernel", None) is None:
            model.set_params(metric_params=(model.metric_params or {}) | {key: value})
        else:
            raise ValueError(
                f"--model {kind} has no parameter {key!r}. It takes {', '.join(names.values())}."
            )
    return model


def _parse_keep(text: str) -> int | float | str:
    text = text.strip().lower()
    if text == "auto":
        return text
    if re.fullmatch(r"[0-9]+", text) and int(text):
        return int(text)
    if found := re.fullmatch(r"([0-9]*[.,]?[0-9]+) *%", text):
        share = Fraction(found[1].replace(",", ".")) / 100
        if 0 < share <= 1:
            return sys.maxsize if share == 1 else float(share)
    raise ValueError(
        f"--keep takes a number of rows, as in 200, or a share, as in 2%, not {text!r}."
    )


def _parse_param(text: str) -> tuple[str, Any]:
    key, _, value = (part.strip() for part in text.partition("="))
    try:
        return key, ast.literal_eval(value.capitalize())
    except (ValueError, SyntaxError):
        if value.isalpha():
            return key, math.inf if value.lower() in ("inf", "infinity") else value.lower()
        raise ValueError(
            f"--param takes KEY=VALUE with a number or a word, not {text!r}."
        ) from None


def parse_metric(text: str) -> tuple[str, dict[str, Any]]:
    """Return the name and the parameters of a distance written as ``dtw:window=5``."""
    name, *params = text.split(":")
    return name.strip().lower(), dict(map(_parse_param, params))


def kind_of_input(model: Any) -> str:
    """Return what the model takes, if a table can hold that."""
    if getattr(model, "kernel", None) is not None:
        name, kind = model.kernel, make_kernel(KernelSettings(model.kernel)).takes
    else:
        name, kind = model.metric, make_space(model.metric, model.metric_params).takes
    if kind not in ("vectors", "series", "strings"):
        raise ValueError(f"A CSV file cannot hold what {name!r} needs. Use it from Python.")
    return kind
