"""Searching for the route that follows a text, and for the text that describes a route."""
