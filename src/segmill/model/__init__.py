"""From features to lasting segment ids: preprocessing, identity and the saved model."""
