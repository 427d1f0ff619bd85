"""Gymnasium environments. Importing this package registers them."""

import gymnasium

gymnasium.register(
    "Furuta-v0",
    entry_point="furuta_ros.envs.twin:FurutaEnv",
    vector_entry_point="furuta_ros.envs.twin:FurutaVectorEnv",
)
gymnasium.register(
    "FurutaReal-v0", entry_point="furuta_ros.envs.real:FurutaRealEnv", nondeterministic=True
)
gymnasium.register("ReferenceCartPole-v0", entry_point="furuta_ros.envs.cartpole:GymCartPole")


def __getattr__(name: str) -> type:
    """`CartPoleEnv` is imported on first use, because it alone needs torch."""
    if name != "CartPoleEnv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from furuta_ros.envs.torch_cartpole import CartPoleEnv

    return CartPoleEnv
