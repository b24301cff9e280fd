"""A shop in a browser and behind an API. `app.create_app` puts it together.

Nothing heavy is imported here, as each job starts a process that imports this package.
"""
