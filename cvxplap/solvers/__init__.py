"""Solvers of the canonical program. Each offers iterates, and none decides whether it has succeeded."""
