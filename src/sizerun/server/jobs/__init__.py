"""Long work, which queues in the database and runs in a process of its own."""
