"""Evidence becomes a calibrated score, and the score an outcome."""
