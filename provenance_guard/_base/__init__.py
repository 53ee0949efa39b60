"""What every layer shares: values, errors, scopes, reasons, and the protocol of a store."""
