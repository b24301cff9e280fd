"""A settings object for each task. They load no heavy library, so that the command's help can show them."""
