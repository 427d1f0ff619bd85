// A DC motor on an H-bridge, such as a TB6612FNG or an L298N, with two quadrature encoders.
//
//   D9         the bridge's PWM (ENA), with 10 kΩ to GND. Tie a TB6612FNG's STBY to 5 V.
//   A0, A1     the bridge's IN1 and IN2
//   D2, D7     the arm's encoder: A and B
//   D8         the arm's encoder: GND, by a second wire from its plug, which shows that it is in
//   D3, D4     the pendulum's encoder: A and B
#include <Furuta.h>
#ifdef __AVR__
#include <avr/wdt.h>
#endif

const float SUPPLY_VOLTS = 12;
const long ARM_COUNTS = 2048, PENDULUM_COUNTS = 2048;  // Four for each line of an encoder.
const int PWM_PIN = 9, IN1_PIN = A0, IN2_PIN = A1;

void drive(bool isOn, float volts) {
    digitalWrite(IN1_PIN, !isOn || volts >= 0);  // With both high, the motor is braked.
    digitalWrite(IN2_PIN, !isOn || volts < 0);
    analogWrite(PWM_PIN, isOn ? lround(fabs(volts) * (255 / SUPPLY_VOLTS)) : 255);
}

void setup() {
    pinMode(IN1_PIN, OUTPUT);
    pinMode(IN2_PIN, OUTPUT);
    Furuta.beginDc(drive, SUPPLY_VOLTS, FurutaQuadrature<2, 7, 8>::begin(ARM_COUNTS),
                   FurutaQuadrature<3, 4>::begin(PENDULUM_COUNTS));
#ifdef __AVR_ATmega328P__
    TCCR1B = _BV(CS11);  // On any board, set the PWM well above the servo's 1 kHz.
#endif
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
