"""Reading users' tables and records."""
