// The port of the core to the Arduino API: its clock, its serial port and its steps.
#include "Furuta.h"

extern "C" {
#include "core/rig.h"
}

FurutaBoard Furuta;

namespace {

const long BAUD_RATE = 500000;
const uint16_t TICK_US = 1000, MOST_LATE_US = 20000;

struct rig board;
long (*readArm)(), (*readPendulum)();
void (*driveMotor)(bool, float);
void (*driveStepper)(bool, int);
uint32_t tickedUs;
int16_t steps;
bool isStepperOn, tellsRoom;

void begin(uint8_t motor, float limit, FurutaEncoder arm, FurutaEncoder pendulum) {
    readArm = arm.read;
    readPendulum = pendulum.read;
    struct parts parts = {motor, limit, (uint32_t)arm.countsPerTurn, (uint32_t)pendulum.countsPerTurn};
    rig_init(&board, &parts);
    Serial.begin(BAUD_RATE);
    tickedUs = micros();
}

// With no computer to take the bytes, some boards would wait here for ever, with the motor on.
void send(const struct message &message, uint8_t length) {
    if (!length) return;
    uint8_t frame[FRAME_MAX_ENCODED];
    length = frame_write((const uint8_t *)&message, length, frame);
    int room = Serial.availableForWrite();
    tellsRoom |= room > 0;  // Some boards always say 0.
    if (room >= length || !tellsRoom) Serial.write(frame, length);
}

long countSteps() { return steps; }

void runTick() {
    int32_t pendulum = readPendulum();
    rig_tick(&board, readArm(), pendulum);
    bool isOn = board.controller.mode != MODE_OFF;
    if (driveMotor) driveMotor(isOn, board.share * board.parts.limit * (1.0f / Q16_ONE));
    else if (isOn != isStepperOn) driveStepper(isStepperOn = isOn, 0);
    struct message message;
    send(message, rig_take_trace(&board, &message));
}

// The steps of each millisecond are spread over it, as far as the sketch's loop allows.
void step(uint32_t elapsedUs) {
    const struct motion &motion = board.controller.motion;
    uint16_t left = elapsedUs < TICK_US ? (TICK_US - (uint16_t)elapsedUs) * (Q16_ONE / TICK_US) : 0;
    int16_t due = (motion.position - times(motion.velocity, left) + Q16_ONE / 2) >> 16;
    while (steps != due) {
        int direction = due > steps ? 1 : -1;
        steps += direction;
        driveStepper(true, board.controller.config.reverse & REVERSE_MOTOR ? -direction : direction);
    }
}

void receive(uint8_t byte) {
    uint8_t length = frame_read(&board.protocol.reader, byte);
    if (!length) return;
    struct message reply;
    length = rig_handle(&board, length, &reply);
    if (!board.controller.configured) steps = 0;  // The host has set the board up afresh.
    send(reply, length);
}

}  // namespace

void FurutaBoard::beginDc(void (*drive)(bool, float), float volts, FurutaEncoder arm,
                          FurutaEncoder pendulum) {
    (driveMotor = drive)(false, 0);
    begin(MOTOR_DC, volts, arm, pendulum);
}

void FurutaBoard::beginBrushless(void (*drive)(bool, float), float newtonMetres, FurutaEncoder arm,
                                 FurutaEncoder pendulum) {
    (driveMotor = drive)(false, 0);
    begin(MOTOR_BRUSHLESS, newtonMetres, arm, pendulum);
}

void FurutaBoard::beginStepper(void (*drive)(bool, int), long stepsPerTurn, FurutaEncoder pendulum) {
    (driveStepper = drive)(false, 0);
    begin(MOTOR_STEPPER, 0, {countSteps, stepsPerTurn}, pendulum);
}

void FurutaBoard::update() {
    if (!readArm) return;
    uint32_t elapsedUs = micros() - tickedUs;
    if (elapsedUs > MOST_LATE_US) {
        if (board.controller.configured) controller_cut(&board.controller, FAULT_SLOW_LOOP);
        tickedUs += elapsedUs - TICK_US;
        elapsedUs = TICK_US;
    }
    if (elapsedUs >= TICK_US) {
        tickedUs += TICK_US;
        elapsedUs -= TICK_US;
        runTick();
    }
    if (isStepperOn) step(elapsedUs);
    for (int waiting = Serial.available(); waiting > 0; waiting--) receive(Serial.read());
}
