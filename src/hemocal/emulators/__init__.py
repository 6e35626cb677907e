"""Cheap stand-ins for the high-fidelity model, with their held-out error."""
