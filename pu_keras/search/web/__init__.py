"""The live page's server. The page itself is in `pages`."""
