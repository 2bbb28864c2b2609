"""An integral controller on Control-v0, beside holding the inverters at half load."""

import gymnasium
import numpy as np

env = gymnasium.make(
    "gridtwin.envs:gridtwin/Control-v0", scenario="four_inverters", interval_s=5e-3
)
names = env.unwrapped.observation_names
measured, target = names.index("pcc.p_w"), names.index("target.p_w")

for gain in (0.0, 0.05):
    observation, _ = env.reset(seed=0)
    share, total, is_over = 0.5, 0.0, False
    while not is_over:
        share += gain * (observation[measured] - observation[target])
        observation, reward, _, is_over, _ = env.step(np.array([share, 0.0] * 4))
        total += reward
    print(f"gain {gain}: return {total:.1f}")
