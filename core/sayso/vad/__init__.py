"""Finding the passphrase in a stream of audio."""
