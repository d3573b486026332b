"""The two front ends of the `markov` library: the Discord bot and the command line."""
