"""A memory's way: turns and candidates → ledger (pending) → judge → policy → store → revision."""
