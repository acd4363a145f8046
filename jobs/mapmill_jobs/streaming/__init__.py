"""The map/reduce engine. Its entry point is `engine.run`."""
