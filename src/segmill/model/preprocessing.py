"""From real units to the space in which customers are compared, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from segmill.errors import InputError
from segmill.features.feature import Feature
from segmill.features.roles import guess_roles
from segmill.job import Features
from segmill.model.algorithms.interface import Matrix
from segmill.runtime.arrays import Floats
from segmill.runtime.kernels import Kernels

_kernels = Kernels("segmill.model.scaling_kernels")
Flags = NDArray[np.bool_]

OUTLIER_SPREADS = 4.0
FEW = 12
OUTLIER_TAIL = 0.005
CAPPED_SHARE = 0.01
ABSURD_SPREADS = 1000.0
# A sum of the squares of larger values would overflow.
LARGEST = 1e150
# Differing in a category then costs half of what two random customers differ by in a number.
LEVEL_HEIGHT = 0.5**0.5
# Keeps squared distances within float32, however large a value is.
FARTHEST = 1e15


@dataclass(frozen=True)
class Treatment:
    """What is known about a feature that segmill computes, beyond its values."""

    empty_is_largest: bool = False
    """For an age, empty means longer ago than anyone."""
    is_capped: bool = False
    """Whether its long tail is cut off rather than logged, so that large values keep apart."""
    weight: float = 1.0
    least_spread: float = 0.0
    """In real units, for a feature whose small differences are noise however alike everyone is."""


@dataclass(frozen=True)
class Scaling:
    """How one feature is filled, transformed and scaled."""

    feature: Feature
    fill: float
    log_unit: float | None = None
    """If set, a value becomes sign(value) * ln(1 + |value| / log_unit)."""
    centre: float = 0.0
    scale: float = 1.0
    usual: tuple[float, float] | None = None
    """Transformed values outside this range mark an outlier."""
    ceiling: float | None = None
    """If set, a larger value counts as this one."""
    treatment: Treatment = Treatment()
    moments: tuple[float, float] | None = None
    """The mean and the spread of the transformed values that it was learned from."""

    @property
    def width(self) -> int:
        return len(self.feature.levels) or 1

    def transform(self, values: Floats) -> Floats:
        ceiling, result = np.inf if self.ceiling is None else self.ceiling, np.empty(len(values))
        constants = float(self.fill), float(ceiling), float(self.log_unit or 0)
        _kernels.transform(values.astype(float, copy=False), *constants, result)
        return result

    def real(self, standardized: Floats) -> Floats:
        values = standardized * self.scale + self.centre
        if self.log_unit is None:
            return values
        return np.sign(values) * np.expm1(np.abs(values)) * self.log_unit

    def following(self, column: Floats, limit: float) -> Self:
        """The scaling that gives new values the mean and the spread that the old ones got.

        Neither moves by more than the relative change `limit`.
        """
        known = column[np.isfinite(column)]
        if self.moments is None or not len(known):
            return self
        moved = replace(self, ceiling=_ceiling(known) if self.treatment.is_capped else None)
        if self.treatment.empty_is_largest:
            moved = replace(moved, fill=float(known.max()))
        moments = _moments(moved.transform(column), self.treatment)
        if moments == self.moments or not (moments[1] and self.moments[1]):
            return self
        mean, spread = self.moments
        ratio = float(np.exp(np.clip(np.log(moments[1] / spread), -limit, limit)))
        reach = np.expm1(limit) * max(abs(mean), spread)
        moments = float(np.clip(moments[0], mean - reach, mean + reach)), spread * ratio
        shift = moments[0] - ratio * mean
        return replace(
            moved,
            centre=self.centre * ratio + shift,
            scale=self.scale * ratio,
            usual=self.usual and (self.usual[0] * ratio + shift, self.usual[1] * ratio + shift),
            moments=moments,
        )


@dataclass(frozen=True)
class Preprocessing:
    """Takes a matrix with a column for each of `features`."""

    scalings: tuple[Scaling, ...]
    components: tuple[tuple[float, ...], ...] | None = None
    """With PCA: a row per component, over the standardized columns."""
    origin: tuple[float, ...] | None = None
    """With PCA: the mean of the standardized columns."""
    kind: Literal["standardized"] = "standardized"
    history_days: int | None = None
    """The days of orders behind the scalings, if they were fewer than the window."""

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(scaling.feature for scaling in self.scalings)

    @property
    def spans(self) -> tuple[slice, ...]:
        """Each feature's standardized columns."""
        ends = np.cumsum([scaling.width for scaling in self.scalings]).tolist()
        return tuple(map(slice, [0, *ends[:-1]], ends, strict=True))

    @property
    def columns(self) -> tuple[str, ...]:
        if self.components:
            return tuple(f"component {number + 1}" for number in range(len(self.components)))
        return tuple(s.feature.name for s in self.scalings for _ in range(s.width))

    @property
    def categories(self) -> tuple[slice, ...]:
        pairs = zip(self.features, self.spans, strict=True)
        return () if self.components else tuple(span for f, span in pairs if f.levels)

    def apply(self, values: Floats) -> tuple[Matrix, Flags]:
        """The rows as the algorithm sees them, in any memory order, and which are outliers."""
        columns, is_outlier = self.standardize(values)
        if not self.components:
            return columns.T, is_outlier
        centred = columns.T - np.array(self.origin)
        # Not BLAS, whose rounding depends on a row's place in the batch.
        projected = np.einsum("rc,pc->rp", centred, np.array(self.components))
        return np.ascontiguousarray(projected, np.float32), is_outlier

    def standardize(self, values: Floats) -> tuple[Matrix, Flags]:
        """Like `apply`, but before any PCA and with a row per column."""
        spans = self.spans
        columns = np.empty((spans[-1].stop, len(values)), np.float32)
        is_outlier = np.zeros(len(values), bool)
        for scaling, span, raw in zip(self.scalings, spans, values.T, strict=True):
            column = scaling.transform(raw)
            if scaling.feature.levels:
                columns[span] = (column == np.arange(scaling.width)[:, None]) * LEVEL_HEIGHT
                continue
            usual = scaling.usual or (-np.inf, np.inf)
            _kernels.standardize(
                column, scaling.centre, scaling.scale, usual, columns[span.start], is_outlier
            )
        return columns, is_outlier

    def restore(self, points: Floats) -> tuple[Floats, Floats]:
        """Points of the algorithm's space in real and in standardized units, a column per feature.

        A category's real value is the index of its likeliest level.
        """
        if self.components:
            points = points @ np.array(self.components) + np.array(self.origin)
        real, standardized = np.full((2, len(points), len(self.scalings)), np.nan)
        for index, (scaling, span) in enumerate(zip(self.scalings, self.spans, strict=True)):
            if scaling.feature.levels:
                real[:, index] = points[:, span].argmax(axis=1)
            else:
                standardized[:, index] = points[:, span.start]
                real[:, index] = scaling.real(points[:, span.start])
        return real, standardized


def learn_preprocessing(
    values: Floats,
    features: Sequence[Feature],
    settings: Features,
    treatments: Mapping[str, Treatment] | None = None,
) -> Preprocessing:
    """Learn from a sample. A feature with a treatment can later follow other values."""
    treatments, everyone = treatments or {}, values
    names = [feature.name for feature in features]
    roles = guess_roles(names, {n: role for n, role in settings.roles.items() if n in names})
    if settings.outliers == "auto":
        values = values[~_absurd(values)]

    scalings = [
        _learn_transform(feature, column, settings, roles[feature.name], treatments)
        for feature, column in zip(features, values.T, strict=True)
    ]
    columns = [s.transform(column) for s, column in zip(scalings, values.T, strict=True)]
    inliers = np.ones(len(values), bool)
    if settings.outliers == "auto":
        for index, column in enumerate(columns):
            if not features[index].levels:
                low, high = _usual_range(column)
                scalings[index] = replace(scalings[index], usual=(low, high))
                inliers &= (column >= low) & (column <= high)
        if inliers.mean() < 0.5:
            # With hundreds of heavy tails nearly everyone is extreme in one, and that is normal.
            return learn_preprocessing(
                values, features, settings.model_copy(update={"outliers": "none"}), treatments
            )
    for index, scaling in enumerate(scalings):
        if scaling.feature.name in treatments:
            moments = _moments(scaling.transform(everyone[:, index]), scaling.treatment)
            scalings[index] = replace(scaling, moments=moments)
    learned = Preprocessing(
        tuple(
            _learn_scale(scaling, column, inliers, settings)
            for scaling, column in zip(scalings, columns, strict=True)
        )
    )
    return _with_pca(learned, values[inliers], settings.pca) if settings.pca else learned


def should_log(known: Floats, role: str | None) -> bool:
    """Whether a feature is an amount or a count with a long upper tail."""
    # The log of recency makes a day's difference large for recent buyers, who then change
    # segment every night.
    if role in ("recency", "tenure", "age"):
        return False
    low, high = np.quantile(known, [0.01, 0.99])
    if np.quantile(known, 0.1) < 0 or high <= 1 or low == high:
        return False
    # Among a handful of counts there is no tail to tame, and a log would only widen the step from
    # 0 to 1 until it passed for a gap between groups. The step to a first order is such a gap.
    if role != "frequency" and high <= FEW and not (known % 1).any():
        return False
    clipped = np.clip(known, low, high)
    z = (clipped - clipped.mean()) / clipped.std()
    return bool(np.mean(z * z * z) > 1)


def _absurd(values: Floats) -> Flags:
    """Rows so far out that even the choice of a transform should be made without them."""
    absurd = np.zeros(len(values), bool)
    for column in values.T:
        known = np.isfinite(column)
        if known.any():
            low, high = _inner_range(column[known], 0.01)
            if reach := (high - low) * ABSURD_SPREADS:
                absurd |= known & ((column < low - reach) | (column > high + reach))
    return absurd


def _inner_range(column: Floats, tail: float) -> tuple[float, float]:
    """The range without its tails, each at least one value long if there are enough."""
    cut = min(int(np.ceil(tail * len(column))), (len(column) - 1) // 4)
    ordered = np.sort(column)
    return float(ordered[cut]), float(ordered[-1 - cut])


def _learn_transform(
    feature: Feature,
    column: Floats,
    settings: Features,
    role: str | None,
    treatments: Mapping[str, Treatment],
) -> Scaling:
    known = np.sort(column[np.isfinite(column)])
    if feature.levels or not len(known):
        return Scaling(feature, fill=0)
    if max(-known[0], known[-1]) > LARGEST:
        raise InputError(
            f'Column "{feature.column}" has values too large to compute with (over 1e150). '
            "If they stand for unknown ones, make them empty."
        )
    treatment = treatments.get(feature.name, Treatment())
    fill = float(known[-1] if treatment.empty_is_largest else np.median(known))
    scaling = Scaling(feature, fill, treatment=treatment)
    if treatment.is_capped:
        return replace(scaling, ceiling=_ceiling(known))
    logged = settings.transform == "log" or (
        settings.transform == "auto" and feature.kind == "number" and should_log(known, role)
    )
    sizes = np.abs(known[known != 0])
    if not logged or not len(sizes):
        return scaling
    # A small typical value, not 1, so that segments are the same in cents, dollars or yen.
    return replace(scaling, log_unit=float(np.quantile(sizes, 0.1, method="lower")))


def _ceiling(known: Floats) -> float:
    return float(np.quantile(known, 1 - CAPPED_SHARE))


def _moments(column: Floats, treatment: Treatment) -> tuple[float, float]:
    tamed = np.clip(column, *_inner_range(column, OUTLIER_TAIL))
    return float(tamed.mean()), max(float(tamed.std()), treatment.least_spread)


def _usual_range(column: Floats) -> tuple[float, float]:
    # Whatever lies within the tails is a group of customers, however far out it is.
    low, high = _inner_range(column, OUTLIER_TAIL)
    tamed = np.clip(column, low, high)
    mean, reach = float(tamed.mean()), OUTLIER_SPREADS * float(tamed.std())
    if low == high:
        return float(column.min()), float(column.max())
    return min(low, mean - reach), max(high, mean + reach)


def _learn_scale(scaling: Scaling, column: Floats, inliers: Flags, settings: Features) -> Scaling:
    if scaling.feature.levels:
        return scaling
    usual = column[inliers]
    centre, scale = usual.mean(), usual.std() or column.std() or 1.0
    if settings.scale == "robust":
        low, centre, high = np.quantile(usual, [0.25, 0.5, 0.75])
        scale = (high - low) or scale
    scale = max(scale, scaling.treatment.least_spread) / scaling.treatment.weight
    # Unscaled features are still centred, which float32 needs and distances do not notice.
    return replace(
        scaling, centre=float(centre), scale=1.0 if settings.scale == "none" else float(scale)
    )


def _with_pca(learned: Preprocessing, inliers: Floats, wanted: float) -> Preprocessing:
    columns = learned.standardize(inliers)[0].astype(np.float64)
    if wanted > len(columns):
        raise InputError(f"pca = {wanted}, but there are only {len(columns)} features.")
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(columns, bias=True)))
    variances, axes = variances[::-1], axes.T[::-1]
    if wanted < 1:
        wanted = int(np.searchsorted(np.cumsum(variances), wanted * variances.sum())) + 1
    return replace(
        learned,
        components=tuple(map(tuple, axes[: int(wanted)].tolist())),
        origin=tuple(columns.mean(axis=1).tolist()),
    )
