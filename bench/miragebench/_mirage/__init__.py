"""MirageBench: over-inference about a user, in tasks and in memory that accumulates."""
