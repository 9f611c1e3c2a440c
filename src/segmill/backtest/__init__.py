"""Tests segments and forecasts on the shop's own history."""
