"""The masking game, in which an attacker forges streams so that faults are missed or invented.

It is no `Task`. The attacker cannot move the plant, so stored streams stand in for one, and a
search plays each of them many times without simulating it again.
"""
