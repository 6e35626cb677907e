"""A study on disk, and the stages that the workflow runs on it."""
