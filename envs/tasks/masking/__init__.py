"""The masking game, in which an attacker forges streams so that faults are missed or invented.

It is no `Task`: it replays stored streams in place of a plant, and its action is many choices.
"""
