"""The model of a shop: its catalog, locations, stock, sales and orders. Sizes are in `sizerun.sizes`."""
