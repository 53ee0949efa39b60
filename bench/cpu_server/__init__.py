"""The engine that ran the pilot. It is no part of the installed package."""
