"""The gateway: the REST API, live audio from switches and browsers, and the console."""
