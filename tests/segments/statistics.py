"""Segment statistics made straight from columns and labels, without the pipeline."""

import warnings

import numpy as np

from segmill.features.feature import Feature, Selection
from segmill.segments.statistics import SegmentStatistics


def statistics_of(columns, labels, described=(), window_days=None, k=None):
    labels = np.asarray(labels, np.int32)
    groups = [labels == label for label in range(k or labels.max() + 1)]
    groups.append(np.ones(len(labels), bool))
    features, values, level_counts = [], [], {}
    for name in sorted(columns, key=lambda name: name in described):
        column = np.asarray(columns[name])
        if column.dtype.kind in "OU":
            known = np.not_equal(column, None)
            levels, codes = np.unique(column[known].astype(str), return_inverse=True)
            features.append(Feature(name, name, "category", tuple(levels.tolist())))
            level_counts[name] = np.array(
                [np.bincount(codes[group[known]], minlength=len(levels)) for group in groups]
            )
            column = np.full(len(known), np.nan)
            column[known] = codes
        else:
            features.append(Feature(name, name))
        values.append(column.astype(float))
    sample = np.column_stack(values)
    numbers = np.where([feature.kind == "category" for feature in features], np.nan, sample)
    blank = np.full((1, len(features)), np.nan)
    with warnings.catch_warnings(action="ignore"):
        tables = [
            np.array([figure(np.vstack([numbers[group], blank]), axis=0) for group in groups])
            for figure in (np.nanmean, np.nanstd, np.nanmedian, np.nansum)
        ]
    n_used = len(features) - len(described)
    selection = Selection(tuple(features[:n_used]), tuple(features[n_used:]))
    sizes = np.array([group.sum() for group in groups])
    return SegmentStatistics(selection, sizes, *tables, level_counts, sample, labels, window_days)
