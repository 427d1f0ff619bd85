// Connects a rotary inverted pendulum to furuta_ros. Call one of the `begin` functions in setup(),
// and `update` in loop(). The library has the serial port to itself, so print nothing there.
#pragma once
#include <Arduino.h>

// An encoder's function returns this if it has no reading. That stops the motor.
const long FURUTA_NO_READING = -2147483647L - 1;

struct FurutaEncoder {
    // The count, from any zero. It may run on over many turns, or start again with each.
    long (*read)();
    // A quadrature encoder has four counts a line, times the ratio of any gears behind it.
    long countsPerTurn;
};

class FurutaBoard {
  public:
    // Every millisecond, the pendulum is read, then the arm, and then `drive` is called. It gets
    // at most `volts` or `newtonMetres`, of either sign, or else `isOn` is false and it gets 0.
    // It does not matter which way round the motor is wired.
    void beginDc(void (*drive)(bool isOn, float volts), float volts, FurutaEncoder arm,
                 FurutaEncoder pendulum);
    void beginBrushless(void (*drive)(bool isOn, float newtonMetres), float newtonMetres,
                        FurutaEncoder arm, FurutaEncoder pendulum);

    // `drive` gets 1 or -1 for each step, and 0 when the motor is only switched on or off.
    void beginStepper(void (*drive)(bool isOn, int step), long stepsPerTurn, FurutaEncoder pendulum);

    // Call it at least once a millisecond. If it falls 20 ms behind, the motor is switched off.
    void update();
};

extern FurutaBoard Furuta;

// Counts a quadrature encoder, four times a line. Only pin A needs to have an interrupt.
//
// SENSE is optional. Wire it to the encoder's GND at the encoder's own plug: it then goes high the
// moment that the plug comes out.
template <uint8_t A, uint8_t B, int SENSE = -1> class FurutaQuadrature {
  public:
    static FurutaEncoder begin(long countsPerTurn) {
        pinMode(A, INPUT_PULLUP);
        pinMode(B, INPUT_PULLUP);
        if (SENSE >= 0) pinMode(SENSE, INPUT_PULLUP);
        level = digitalRead(A);
        attachInterrupt(digitalPinToInterrupt(A), onEdge, CHANGE);
        return {read, countsPerTurn};
    }

    // B changes once between two edges of A, so its level tells which half the shaft is in.
    static long read() {
        bool canCount = (int)digitalPinToInterrupt(A) >= 0;
        if (!canCount || (SENSE >= 0 && digitalRead(SENSE))) return FURUTA_NO_READING;
        noInterrupts();
        long count = 2 * edges - (level != (bool)digitalRead(B));
        interrupts();
        return count;
    }

  private:
    static void onEdge() {
        bool b = digitalRead(B), a = digitalRead(A);
        if (a != level) edges = edges + (a != b ? 1 : -1);
        level = a;
    }

    static volatile long edges;
    static volatile bool level;
};

template <uint8_t A, uint8_t B, int SENSE> volatile long FurutaQuadrature<A, B, SENSE>::edges;
template <uint8_t A, uint8_t B, int SENSE> volatile bool FurutaQuadrature<A, B, SENSE>::level;
