"""Small networks that train in seconds, with no framework."""
