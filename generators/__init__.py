"""Turns a profile, or parameters, into an instance."""
