"""Each customer's chance of a purchase and expected spend, learnt from the shop's own history."""
