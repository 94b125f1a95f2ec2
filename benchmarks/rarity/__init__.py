"""Requests by rarity, and estimates, against fresh traffic."""
