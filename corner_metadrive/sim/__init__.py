"""The simulation of a batch of episodes: ego motion, traffic, contact, fault, metrics. It knows no library."""
