"""An engine is a named choice of features, matchers and calibration."""
