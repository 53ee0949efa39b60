"""A local web page for reviewing the ledger."""
