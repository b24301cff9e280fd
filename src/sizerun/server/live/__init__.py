"""What a running shop sends and asks: orders, stock, advice and dialogs."""
