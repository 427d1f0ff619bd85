"""The words and scores that the commands use. `--help` and the manual's glossary both show them."""

TERMS = {
    "action": "What a policy answers at each tick: a number from -1 to 1, usually the arm's "
    "acceleration as a share of the largest.",
    "back-EMF": "The voltage that a turning motor makes itself. It opposes the supply.",
    "bag": "ROS's format for a recording: a folder that holds every message of a run.",
    "chatter": "How much the action changes from tick to tick. Much of it is loud, and hard on a "
    "motor.",
    "checkpoint": "A file that holds training as it stood, so that it can go on.",
    "contract": "The settings that say what a policy observes, what its action means and how it is "
    "rewarded. A policy works only under the contract that it was trained with.",
    "delay": "The time from reading the sensors until the arm follows the answer.",
    "encoder": "A sensor that measures an angle: the pendulum's, and on some rigs the arm's.",
    "episode": "One attempt, from a hanging pendulum until the time is up or something goes wrong.",
    "fault": "Anything that turns the motor off for safety, such as a lost sensor or late actions.",
    "firmware": "The program on the rig's board, which drives the motor and reads the encoder.",
    "first move": "A small move at each start of a real rig, which checks its direction and scale.",
    "frame": "The sensors' values at one tick. An observation holds the last few frames.",
    "gain": "A number that tunes a hand-written controller.",
    "graph": "The ROS 2 programs, called nodes, that run a policy on a rig, with the named "
    "channels between them, called topics.",
    "hard stop": "The end of the arm's travel. The stock rig's are 135° from its centre.",
    "lock-step": "Running the twin as fast as the policy answers, not by the clock, so that no "
    "tick is late and a run repeats exactly.",
    "namespace": "A prefix for all the names in a graph, which lets two graphs run side by side.",
    "observation": "The numbers that a policy is given at each tick.",
    "ONNX": "A file format for trained networks, which most machine-learning libraries can write.",
    "parking": "The end of a run on a real rig: the motor damps the pendulum and centres the arm.",
    "policy": "What decides how to move the arm: a trained neural network, or a hand-written "
    "controller. The bundled ones are `adaptive`, for any rig, and `robust`, for the stock rig.",
    "population": "Ranges of lengths, delays and flaws from which many different rigs are drawn.",
    "preset": "A contract that comes with the package, and has a name.",
    "randomisation": "Giving the twin slightly different physics in each episode, so that a policy "
    "does not rely on exact values.",
    "recipe": "The settings of the learning itself, which are often called hyperparameters.",
    "recording": "A saved run: a bag, a CSV file or an .npz log.",
    "reward": "The number that says how good each tick was. Training makes its sum large.",
    "rig": "The physical pendulum with its motor and board. The stock rig is the published design, "
    "unaltered.",
    "rig file": "A YAML file that says how your rig differs from the stock one.",
    "SAC": "Soft actor-critic, a method of reinforcement learning. One network, the actor, chooses "
    "actions, and two others, the critics, learn how much reward will follow them.",
    "seed": "The number that fixes all chance in a run, so that the run can be repeated.",
    "servo": "A fast inner loop that makes a DC or brushless motor follow a wanted motion.",
    "student": "A small copy of a policy that fits on the Nano. Making it is called distilling.",
    "tick": "One turn of the control loop: read the sensors, and answer with an action.",
    "twin": "The simulation of a rig, in the physics engine MuJoCo.",
}

SCORES = {
    "success_rate": "The share of episodes that had no hard stop and were balanced for 95% of "
    "their last 4 s. Balanced means within 15° of upright, and turning at 2 rad/s at most.",
    "upright_fraction": "The share of the time within 15° of upright.",
    "balanced_fraction": "The share of the time balanced.",
    "time_to_upright_s": "When the pendulum first came upright and stayed so for 1 s, in the "
    "median episode. It is none if that episode never did.",
    "longest_upright_s": "The longest time upright without a break.",
    "mean_abs_action_change": "Chatter: the mean change of action between ticks, while upright.",
    "arm_offset_rad": "The arm's mean distance from the centre over the last 4 s.",
    "hard_stops": "How many episodes ended at a hard stop.",
    "held_rate": "As `success_rate`, but upright at any speed counts. Use it on a rig that shakes.",
    "falls": "How often the pendulum dropped below the horizontal after it had stood for 1 s.",
    "recovery_time_s": "The time from leaving upright until it stood again: the median of each "
    "episode's longest. It is none if it never left, or if it mostly stayed down.",
}
