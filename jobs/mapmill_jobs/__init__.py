"""Job specs, the queue, the worker and the engine."""
