"""Published methods that measure no gain on real shops. A default run imports none of them."""
