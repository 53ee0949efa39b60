"""The small models that search and screen text, and how any model is fetched and run."""
