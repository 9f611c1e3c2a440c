"""From a model to every customer's segment, and what is known about the segments."""

from segmill.backtest import segments
from segmill.segments import assignment, labelled_sample, migrations, profiles
from segmill.tasks.step import step

name_segments = step(labelled_sample.name_segments)
assign = step(assignment.assign)
profile = step(profiles.profile)
count_migrations = step(migrations.count_migrations)
backtest = step(segments.backtest)
