"""Decisions behind the commands that edit a store, such as adopt, move, purge and activate."""
