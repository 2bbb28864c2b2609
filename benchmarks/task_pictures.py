"""Draw the pictures on the tasks' pages: python benchmarks/task_pictures.py"""

from PIL import Image
from timing.tables import DOCS

from gridtwin.envs import TaskEnv

EPISODES = {
    "control": ("Control-v0", "rule", 3),
    "storage": ("Storage-v0", "rule", 2),
    "diagnose": ("Diagnose-v0", "idle", 1),
    "duel": ("Attack-v0", "rule", 0),
    "island_duel": ("Attack-v1", "rule", 3),
}

if __name__ == "__main__":
    for page, (task, script, seed) in EPISODES.items():
        env = TaskEnv(task, render_mode="rgb_array")
        env.reset(seed=seed)
        while not any(env.step(env.scripted_action(script))[2:4]):
            pass
        Image.fromarray(env.render()).quantize(64).save(
            DOCS / "studies" / f"task_{page}.png", optimize=True
        )
