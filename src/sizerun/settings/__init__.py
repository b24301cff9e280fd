"""A settings object for each task. They load no heavy library, so that `sizerun --help` can show them."""
