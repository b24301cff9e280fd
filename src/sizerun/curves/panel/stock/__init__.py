"""What stock figures mean, and what they say was there to sell."""
