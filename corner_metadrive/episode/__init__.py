"""The rules of an episode, over a batch of them: ego motion, traffic, contact, fault, metrics and reward."""
