"""The ledger: turns, records, verdicts and events. It is the truth, and stores follow it."""
