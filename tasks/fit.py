"""The steps of a night that fits a new model."""

from functools import partial

from segmill.model import fitting, id_matching, rescaling
from segmill.tasks.step import step

prepare_training_set = partial(fitting.prepare_training_set, step=step)
fit_model = partial(fitting.fit_model, step=step)
rescale = step(rescaling.rescale)
match_ids = step(id_matching.match_ids)
merge_segments = step(id_matching.merge_segments)
