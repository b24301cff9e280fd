"""A shop's orders as arrays, and what they tell of sizes, styles and people before any network."""
