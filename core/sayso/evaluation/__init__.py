"""Scoring a folder of labelled calls, and the error rates that follow."""
