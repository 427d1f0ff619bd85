/* Fault codes. They are part of the protocol: add to the end, and never renumber. */
#pragma once

enum fault {
    FAULT_NONE = 0,
    FAULT_COMMAND_TIMEOUT = 1,
    FAULT_ENCODER_LOST = 2,
    FAULT_MAGNET_LOST = 3,
    FAULT_ENCODER_NOISY = 4,
    FAULT_ARM_LIMIT = 5,
    FAULT_WATCHDOG_RESET = 6,
    FAULT_ARM_ENCODER_LOST = 7,
    FAULT_ENCODER_FROZEN = 8,
    FAULT_ARM_BLOCKED = 9,
    FAULT_MOTOR_STALLED = 10,
    FAULT_SLOW_LOOP = 11,
};
