"""Errors, text, files and arrays. Nothing here knows of networks."""
