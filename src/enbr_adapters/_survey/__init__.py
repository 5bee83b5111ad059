"""Reading a whole cluster or a dump of one, and running the core's surveys of it."""
