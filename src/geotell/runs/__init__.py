"""The runner and the store that holds its attempts."""
