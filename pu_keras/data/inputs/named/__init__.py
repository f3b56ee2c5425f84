"""Named inputs: several arrays of their own types, for a network with several inputs."""
