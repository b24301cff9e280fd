"""The HTTP routes. A route's docstring and its types make its entry in `/docs`."""
