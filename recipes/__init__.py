"""Settings that are known to work, and the commands that run the stages with them."""
