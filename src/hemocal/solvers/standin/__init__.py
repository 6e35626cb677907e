"""A program that reads and writes the 3D solver's files, but computes a 0D tree. For dry runs and tests."""
