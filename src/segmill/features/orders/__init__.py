"""Features from order history."""
