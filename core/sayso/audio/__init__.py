"""Audio in: files and arrays become 8 kHz mono samples."""
