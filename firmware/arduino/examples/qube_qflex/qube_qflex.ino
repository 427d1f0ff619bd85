// Quanser's QUBE-Servo with the QFLEX 2 Embedded panel, over SPI.
//
//   D11, D12, D13, D10   the panel's MOSI, MISO, CLK and CS
//   5V, GND              the panel's reference voltage and its GND
#include <Furuta.h>
#include <SPI.h>
#ifdef __AVR__
#include <avr/wdt.h>
#endif

const int SELECT_PIN = 10, PANEL_ID = 777;
uint8_t bytes[17];

// One exchange sets the motor, and fetches the counts that the next millisecond will use.
void drive(bool isOn, float volts) {
    uint16_t motor = isOn ? 0x8000 | lround(volts * (-625 / 15.0f)) : 0;
    memset(bytes, 0, sizeof bytes);
    bytes[0] = 1;
    bytes[2] = 0x03;  // Write the motor's voltage and its enable.
    bytes[15] = highByte(motor);
    bytes[16] = lowByte(motor);
    SPI.beginTransaction(SPISettings(1000000, MSBFIRST, SPI_MODE2));
    digitalWrite(SELECT_PIN, LOW);
    SPI.transfer(bytes, sizeof bytes);
    digitalWrite(SELECT_PIN, HIGH);
    SPI.endTransaction();
}

long count(int at, int sign) {
    if (word(bytes[0], bytes[1]) != PANEL_ID) return FURUTA_NO_READING;
    return sign * ((int8_t)bytes[at] * 65536L + word(bytes[at + 1], bytes[at + 2]));
}

void setup() {
    digitalWrite(SELECT_PIN, HIGH);
    pinMode(SELECT_PIN, OUTPUT);
    SPI.begin();
    Furuta.beginDc(drive, 10, {[] { return count(2, -1); }, 2048}, {[] { return count(5, 1); }, 2048});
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
