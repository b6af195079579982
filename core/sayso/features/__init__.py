"""Samples become spectra, cepstra and learned frames."""
