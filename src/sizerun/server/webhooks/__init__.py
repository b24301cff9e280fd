"""The webhooks of shop platforms. All that is peculiar to a platform is in its own file."""
