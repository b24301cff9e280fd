"""What a shop keeps as files: uploads, curves, buys and advisors."""
