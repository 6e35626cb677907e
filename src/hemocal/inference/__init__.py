"""Likelihoods, samplers and posteriors."""
