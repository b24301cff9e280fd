"""The order ledger: one line for each purchase, whether it came by file, by the API or by webhook."""
