"""The step that learns a night's forecast."""

from segmill.forecast import learning
from segmill.tasks.step import step

learn_forecast = step(learning.learn_forecast)
