"""What is known of a catalog's products: their words, photos and attributes."""
