"""Campaign lists with a control group, and the effect that a campaign had."""
