"""Fits a binary logistic regression, with BigQuery ML's automatic preprocessing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from weir.dbt_plugin.ml.options import ModelError, ModelOptions
from weir.googlesql.duck_sql import native_name

Run = Callable[[str], DuckDBPyConnection]

_INTEGERS = {"tinyint", "smallint", "integer", "bigint", "hugeint"}
_NUMBERS = {*_INTEGERS, "decimal", "float", "double"}
_CATEGORIES = {"varchar", "boolean", "blob", "date", "time", "timestamp"}
_SOLVER = {"maxiter": 1000, "maxls": 50, "gtol": 1e-4, "ftol": 64 * np.finfo(float).eps}


@dataclass(frozen=True)
class Number:
    """Adds weight * (value - mean) to the log-odds."""

    column: str
    mean: float
    weight: float


@dataclass(frozen=True)
class Category:
    """Adds the weight of its value, as text, to the log-odds. NULL is a value like the others."""

    column: str
    weights: dict[str | None, float]


@dataclass(frozen=True)
class Model:
    label: str
    label_type: str
    features: list[Number | Category]
    # Negative, then positive, as text. None if there were no rows to learn from.
    classes: list[str] | None = None
    intercept: float = 0.0


def train(run: Run, table: str, options: ModelOptions) -> Model:
    session = run(f"FROM {table} LIMIT 0")
    types: dict[str, Any] = {name: kind for name, kind, *_ in session.description}
    label = next((name for name in types if name.lower() == options.label.lower()), None)
    if label is None:
        raise ModelError(f"The query has no label column {options.label}. See input_label_cols.")
    label_type = types.pop(label)
    if not types:
        raise ModelError(f"The query has only the label, {label}. Select a feature too.")
    columns = ", ".join(_read(name, kind) for name, kind in types.items())
    as_text = f"{native_name(label)}::VARCHAR AS {native_name(label)}"
    # Sorted, because the last digits of the weights depend on the order of the rows.
    rows = session.sql(f"SELECT {columns}, {as_text} FROM {table} ORDER BY ALL").to_arrow_table()
    if not rows.num_rows:
        unfitted = [
            Number(name, 0, 0) if kind.id in _NUMBERS else Category(name, {})
            for name, kind in types.items()
        ]
        return Model(label, str(label_type), unfitted)
    classes = _classes(run, table, label)
    places, labels = _coded(rows[label].combine_chunks())
    is_positive = (places == labels.index(classes[1])).astype(int)
    features, intercept = _fit(rows.drop_columns(label), is_positive, classes, options)
    return Model(label, str(label_type), features, classes, intercept)


def _read(name: str, kind: Any) -> str:
    if kind.id not in _NUMBERS | _CATEGORIES or str(kind) == "JSON":
        raise ModelError(
            f"On the local target, the feature {name} cannot be a TIMESTAMP, ARRAY, STRUCT or"
            " JSON. Select numbers or categories from it."
        )
    column = native_name(name)
    return f"{column}::{'DOUBLE' if kind.id in _NUMBERS else 'VARCHAR'} AS {column}"


def _classes(run: Run, table: str, label: str) -> list[str]:
    """The two labels. The greater is the positive one: 1, TRUE, or the later text."""
    values = f"SELECT DISTINCT {native_name(label)} AS class FROM {table}"
    first = f"SELECT class::VARCHAR AS text FROM ({values}) ORDER BY class NULLS FIRST LIMIT 3"
    classes = [text for (text,) in run(first).fetchall()]
    if None in classes:
        raise ModelError(f"The label {label} is NULL in some rows. Filter them out.")
    if len(classes) == 1:
        raise ModelError(f"The label {label} is {classes[0]!r} in every row. It needs two values.")
    if len(classes) > 2:
        raise ModelError(
            f"On the local target, a multiclass model is not supported: {label} has 3+ values."
        )
    return classes


def _row_weights(is_positive: Any, classes: list[str], options: ModelOptions) -> Any:
    """They add up to 1."""
    if options.class_weights is None:
        by_class = 1 / np.bincount(is_positive) if options.is_balanced else np.ones(2)
    elif options.class_weights.keys() != set(classes):
        raise ModelError(f"class_weights needs a weight for each label: {', '.join(classes)}.")
    else:
        by_class = np.array([options.class_weights[label] for label in classes])
    weights = by_class[is_positive]
    return weights / weights.sum()


def _least_log_loss(design: Any, is_positive: Any, row_weights: Any) -> Any:
    """As scikit-learn finds it with no penalty. To import that takes most of a second."""
    from scipy.optimize import minimize
    from scipy.special import expit
    from threadpoolctl import threadpool_limits

    def loss_and_gradient(weights: Any) -> tuple[float, Any]:
        log_odds = design @ weights
        losses = np.logaddexp(0, log_odds) - is_positive * log_odds
        return row_weights @ losses, (row_weights * (expit(log_odds) - is_positive)) @ design

    # On such sparse rows, more threads of BLAS only spin, and take a core from dbt.
    with threadpool_limits(1):
        start = np.zeros(design.shape[1])
        found = minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True, options=_SOLVER)
    if found.nit >= _SOLVER["maxiter"]:
        raise ModelError("The fit does not converge. Remove features that repeat each other.")
    return found.x


def _fit(
    rows: pa.Table, is_positive: Any, classes: list[str], options: ModelOptions
) -> tuple[list[Number | Category], float]:
    from scipy import sparse

    encodings = [_encode(name, rows[name].combine_chunks()) for name in rows.column_names]
    blocks = [
        sparse.csr_array((values, (np.arange(rows.num_rows), places)))
        for values, places, _ in encodings
    ]
    constant = sparse.csr_array(np.full((rows.num_rows, 1), float(options.fit_intercept)))
    design = sparse.hstack([*blocks, constant], format="csr")
    found = _least_log_loss(design, is_positive, _row_weights(is_positive, classes, options))
    *weights, [intercept] = np.split(found, np.cumsum([block.shape[1] for block in blocks]))
    features = [make(own.tolist()) for (*_, make), own in zip(encodings, weights, strict=True)]
    return features, float(intercept)


def _coded(column: pa.Array) -> tuple[Any, list[Any]]:
    """Each row's place among the distinct values, and those. Arrow's own ways to NumPy, and from
    Python's values, would import pandas, which takes longer than most fits."""
    coded = column.dictionary_encode(null_encoding="encode")
    return np.from_dlpack(coded.indices), coded.dictionary.to_pylist()


def _encode(
    name: str, column: pa.Array
) -> tuple[Any, Any, Callable[[list[float]], Number | Category]]:
    """Each row's one cell in the design matrix, as value and place, and how to read the weights."""
    if column.type != pa.float64():
        places, categories = _coded(column)
        return (
            np.ones(len(column)),
            places,
            lambda weights: Category(name, dict(zip(categories, weights, strict=True))),
        )
    if pc.all(pc.is_finite(column)).as_py() is False:
        raise ModelError(f"The feature {name} is infinite or NaN in some rows. Make those NULL.")
    mean, deviation = pc.mean(column).as_py() or 0.0, pc.stddev(column).as_py() or 1.0
    values: Any = np.zeros(len(column))
    if column.null_count < len(column):
        values = np.from_dlpack(column.fill_null(pc.mean(column)))
    return (
        (values - mean) / deviation,
        np.zeros(len(column), int),
        lambda weights: Number(name, mean, weights[0] / deviation),
    )
