"""Code shared by all routes: authentication, request parsing, responses and errors."""
