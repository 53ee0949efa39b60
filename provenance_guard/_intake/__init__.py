"""Step one: callers' messages, claims and files become checked values."""
