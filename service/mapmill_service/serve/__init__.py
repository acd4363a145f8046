"""`mapmill serve`: a supervisor with two child processes, the HTTP server and a worker."""

from mapmill_service.serve.supervisor import serve

__all__ = ["serve"]
