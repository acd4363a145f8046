"""Programs that run inside the sandbox, around a user's script. They import nothing of mapmill."""
