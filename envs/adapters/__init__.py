"""The Gymnasium, PettingZoo and Stable-Baselines3 interfaces."""
