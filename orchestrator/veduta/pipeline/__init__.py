"""Scan, plan, fan out, reduce, publish: what every collection's runs have in common."""
