"""Matchers: DTW, Gaussian mixtures and the left-to-right HMM."""
