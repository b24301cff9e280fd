"""The best whole units and packs for some demand. Arrays in, arrays out."""
