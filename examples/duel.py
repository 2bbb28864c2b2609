"""Each attacker's script against each defender's, in eight lanes at once."""

import gymnasium

for attacker in ("idle", "bias", "rule"):
    env = gymnasium.make_vec("gridtwin.envs:gridtwin/Defend-v0", 8, opponent=attacker)
    for defender in ("idle", "rule"):
        env.reset(seed=0)
        total, is_over = 0.0, False
        while not is_over:
            _, rewards, terminated, truncated, _ = env.step(env.scripted_action(defender))
            total, is_over = total + rewards.mean(), (terminated | truncated).any()
        print(f"attacker {attacker:4}  defender {defender:4}  defender's return {total:6.1f}")
