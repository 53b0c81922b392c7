"""A run's SQLite file, and all the SQL that reads and writes it."""
