"""Turns a trace into a profile."""
