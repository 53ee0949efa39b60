"""What people do to the ledger afterwards: overrule, heal, retry, forget and erase."""
