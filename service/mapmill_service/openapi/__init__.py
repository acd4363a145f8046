"""The OpenAPI document, generated from the routes, and the Swagger UI page that displays it."""
