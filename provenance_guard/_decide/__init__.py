"""The rules. Pure functions from verdicts, evidence and policy to a plan: no I/O, clock or store."""
