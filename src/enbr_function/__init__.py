"""The Crossplane composition function."""
