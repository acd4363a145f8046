"""The browser interface. The server only handles sign-in and serves the pages, which call the REST API."""
