"""The executor, the stores, the cloud clients and the `enbr` command."""
