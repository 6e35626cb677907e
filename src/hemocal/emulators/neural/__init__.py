"""Tuning and training the networks of Methods B to E. Only this part of the emulators needs torch."""
