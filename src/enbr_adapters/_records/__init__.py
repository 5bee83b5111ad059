"""The I/O behind the commands that read, edit, copy and set up a store."""
