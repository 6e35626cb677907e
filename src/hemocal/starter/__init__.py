"""Makes a study folder from what a SimVascular user has."""
