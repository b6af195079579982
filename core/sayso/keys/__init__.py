"""Cryptographic keys from a voice. Neither kind is strong enough to stand alone."""
