"""When each size was in stock, as far as the sales and the records show it."""
