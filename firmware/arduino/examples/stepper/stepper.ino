// A stepper on a DRV8825 or a TMC2209, with a quadrature encoder on the pendulum.
//
//   D9, D2     the driver's STEP and DIR
//   D5         the driver's ENABLE, with 10 kΩ to 5 V
//   D3, D4     the pendulum's encoder: A and B
#include <Furuta.h>
#ifdef __AVR__
#include <avr/wdt.h>
#endif

const long STEPS_PER_TURN = 1600;   // 200, times the microsteps that the driver's pins choose.
const long PENDULUM_COUNTS = 4096;  // Four for each line of the encoder.
const int STEP_PIN = 9, DIR_PIN = 2, ENABLE_PIN = 5;

void drive(bool isOn, int step) {
    digitalWrite(ENABLE_PIN, !isOn);
    if (!step) return;
    digitalWrite(DIR_PIN, step > 0);
    delayMicroseconds(2);
    digitalWrite(STEP_PIN, HIGH);
    delayMicroseconds(2);
    digitalWrite(STEP_PIN, LOW);
    delayMicroseconds(2);
}

void setup() {
    digitalWrite(ENABLE_PIN, HIGH);
    pinMode(ENABLE_PIN, OUTPUT);
    pinMode(STEP_PIN, OUTPUT);
    pinMode(DIR_PIN, OUTPUT);
    Furuta.beginStepper(drive, STEPS_PER_TURN, FurutaQuadrature<3, 4>::begin(PENDULUM_COUNTS));
#ifdef __AVR__
    wdt_enable(WDTO_30MS);  // If the sketch hangs, the chip restarts with the motor off.
#endif
}

void loop() {
    Furuta.update();
#ifdef __AVR__
    wdt_reset();
#endif
}
