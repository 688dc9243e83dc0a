"""Play at random in each of the three forms that Gymnasium makes. Needs no extra.

python examples/gymnasium_forms.py
"""

import gymnasium

# "boxjump:" has Gymnasium import the package, which registers the names.
for name, env in {
    "One controller": gymnasium.make("boxjump:BoxJump-v2", num_boxes=4),
    "Tuples, for EPyMARL": gymnasium.make("boxjump:BoxJumpTuple-v2", num_boxes=4),
}.items():
    obs, info = env.reset(seed=0)
    terminated = truncated = False
    while not (terminated or truncated):
        obs, reward, terminated, truncated, info = env.step(env.action_space.sample())
    print(f"{name}: best height {info['best_height']:.2f}")

envs = gymnasium.make_vec("boxjump:BoxJump-v2", num_envs=64, num_boxes=4)  # a BoxJumpVectorEnv
obs, info = envs.reset(seed=0)
for _ in range(envs.max_timestep):
    obs, reward, terminated, truncated, info = envs.step(envs.action_space.sample())
print(f"The batch: best height {info['best_height'].mean():.2f}")
