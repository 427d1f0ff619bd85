"""Checking each encoder's counts in a turn, against a turn that a person makes."""

import math

from furuta_ros.analysis.doctor.check import Bystander, Check, to_set
from furuta_ros.contract import RigParams
from furuta_ros.drivers.board import Board
from furuta_ros.drivers.port import Connection
from furuta_ros.drivers.real_rig import wait_for_rest

# A pendulum hangs where it hung, to within its friction. An arm is set by eye.
_PENDULUM_TOLERANCE, _ARM_TOLERANCE = 0.008, 0.1
_LEAST_TURNS = 0.02
_USUAL_COUNTS = [*(2**n for n in range(7, 21)), 360, 720, 1440, *range(400, 40_001, 200)]


def turns_by_hand(port: Connection, board: Board, rig: RigParams, person: Bystander) -> list[Check]:
    """No check is made of a turn that the person does not make."""
    checks, before = [], board.read()
    if person.does_by_hand("Turn the pendulum once all the way round, and let it hang still"):
        wait_for_rest(port, board, rig)
        turns = abs(board.read().pendulum_rad - before.pendulum_rad) / math.tau
        checks.append(_counts("pendulum", turns, _PENDULUM_TOLERANCE, board))
    before = board.read()
    task = "Turn the arm a quarter of a turn counter-clockwise, seen from above, and hold it there"
    if not rig.has_stepper and person.does_by_hand(task):
        turns = 4 * (board.read().arm_rad - before.arm_rad) / math.tau
        checks.append(_counts("arm", abs(turns), _ARM_TOLERANCE, board))
        if turns < -_LEAST_TURNS:
            finding = "it counts down as it turns counter-clockwise"
            checks.append(to_set("arm's sign", finding, "reverse_motor", not rig.reverse_motor))
        person.does_by_hand("Turn the arm back to its centre, and let the pendulum hang still")
    return checks


def _counts(joint: str, turns: float, tolerance: float, board: Board) -> Check:
    """`turns` is what the rig has read for one whole turn."""
    name, key = f"{joint}'s counts", f"{joint}_counts_per_rev"
    finding = f"one turn reads as {360 * turns:.0f}°"
    if abs(turns - 1) <= tolerance:
        return Check(name, finding)
    if turns < _LEAST_TURNS:
        return Check(
            name, finding, "if it did turn, check its encoder's power and both its signals"
        )
    if key not in board.parts:
        return Check(name, finding, f"have read() divide the {joint}'s angle by {turns:.3g}")
    counts = turns * board.parts[key]
    # The usual slip is to take an encoder's lines for its counts, so whole factors come first.
    likely = [round(board.parts[key] * factor) for factor in (0.25, 0.5, 2, 4)]
    likely.append(min(_USUAL_COUNTS, key=lambda each: abs(each - counts)))
    found = next((each for each in likely if abs(each / counts - 1) <= tolerance), round(counts))
    return to_set(name, finding, key, max(found, 100))
