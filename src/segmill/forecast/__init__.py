"""Each customer's chance of a purchase and expected spend, learned from the shop's own history."""
