"""Opens the database and the store, and provides the operations that the API calls."""
