"""Rules shared by the clients and the service. Imports no other mapmill package."""
