"""The steps of a night that fits a new model."""

from segmill.model import fitting
from segmill.model.id_matching import succeed
from segmill.tasks.step import step

standardize = step("standardize")(fitting.standardize)
remove_outliers = step("remove outliers")(fitting.remove_outliers)
sweep_k = step("sweep k")(fitting.sweep)
fit = step("fit")(fitting.fit)
match_ids = step("match ids")(succeed)
