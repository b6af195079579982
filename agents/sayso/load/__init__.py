"""`sayso load`: real-time callers against a running gateway."""
