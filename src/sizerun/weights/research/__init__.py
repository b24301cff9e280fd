"""Published methods that measure no gain over the default. A default run imports none of them."""
