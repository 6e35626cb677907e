"""The study file: one frozen pydantic model per section."""
