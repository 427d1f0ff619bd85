// A brushless gimbal motor under the SimpleFOC library, on an ESP32.
//
// THIS SKETCH HAS NOT BEEN COMPILED OR RUN.
//
//   25, 26, 27, 14   the driver's three PWM inputs, and its enable with 10 kΩ to GND
//   32, 33           the motor's encoder: A and B
//   18, 19           the pendulum's encoder: A and B
#include <Furuta.h>
#include <SimpleFOC.h>

const float SUPPLY_VOLTS = 12, MOST_VOLTS = 6;
const long ARM_LINES = 500, PENDULUM_COUNTS = 2400;
BLDCMotor motor(11);  // Its pole pairs.
BLDCDriver3PWM driver(25, 26, 27, 14);
Encoder encoder(32, 33, ARM_LINES);

long readArm() { return lround(encoder.getAngle() * (4 * ARM_LINES / TWO_PI)); }

void drive(bool isOn, float volts) {
    if (isOn && !motor.enabled) motor.enable();
    if (!isOn && motor.enabled) motor.disable();
    motor.move(volts);
}

void setup() {
    encoder.init();
    encoder.enableInterrupts([] { encoder.handleA(); }, [] { encoder.handleB(); });
    driver.voltage_power_supply = SUPPLY_VOLTS;
    driver.init();
    motor.linkSensor(&encoder);
    motor.linkDriver(&driver);
    motor.controller = MotionControlType::torque;  // With no current sensing, that is a voltage.
    motor.voltage_limit = MOST_VOLTS;
    motor.init();
    motor.initFOC();  // This turns the arm a little and back, at each start.
    // With current sensing, call beginBrushless instead, and turn its torque into amperes.
    Furuta.beginDc(drive, MOST_VOLTS, {readArm, 4 * ARM_LINES},
                   FurutaQuadrature<18, 19>::begin(PENDULUM_COUNTS));
}

void loop() {
    motor.loopFOC();
    Furuta.update();
}
