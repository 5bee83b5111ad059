"""The pure core of enbr."""
