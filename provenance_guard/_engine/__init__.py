"""Takes a write from intake through the judge to a plan, and applies that plan."""
