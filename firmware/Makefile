# make            the image for an Arduino Nano: $(BUILD)/furuta.hex
# make shipped    renew shipped/, the image that `furuta flash` writes, after changing the source
# make emulator   the emulated board: $(BUILD)/furuta-board
# make check      the host tests and the fuzzer, under sanitizers
# make check-arm  the same tests, built for a Cortex-M3 and run in QEMU
BUILD ?= build
# The tests pass WERROR=-Werror. For a user, a newer compiler's warnings must not stop the build.
WERROR ?=
WARNINGS = -std=gnu11 -Wall -Wextra -Wshadow -Wstrict-prototypes $(WERROR)
SANITIZE = -O1 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
PROGRAM_ADDRESS = 0x6000
CORE = $(wildcard core/*.[ch] core/standalone/*.[ch])
INCLUDE = -Icore -Icore/standalone
SHARED = $(CORE) Makefile
TESTS = $(BUILD)/test_core $(BUILD)/test_standalone $(BUILD)/test_rig $(BUILD)/fuzz_protocol

.PHONY: shipped image emulator check check-arm
.DELETE_ON_ERROR:
image: $(BUILD)/furuta.hex
emulator: $(BUILD)/furuta-board
shipped: $(BUILD)/furuta.hex
	cp $< shipped/furuta.hex
	sha256sum $(sort $(wildcard avr/*.[ch]) $(CORE)) > shipped/sources.sha256
check: $(TESTS)
	for test in $(TESTS); do $$test || exit; done
check-arm: $(TESTS:=.arm)
	for test in $^; do \
		qemu-system-arm -M mps2-an385 -display none -nic none -semihosting -kernel $$test || exit; \
	done

# The length leaves out the 2 KB that the larger of the Nano's bootloaders takes.
$(BUILD)/furuta.elf: $(SHARED) $(wildcard avr/*.[ch]) | $(BUILD)
	avr-gcc $(WARNINGS) -mmcu=atmega328p -DF_CPU=16000000UL -O2 -flto -fshort-enums $(INCLUDE) \
		-DPROGRAM_ADDRESS=$(PROGRAM_ADDRESS) -Wl,--section-start=.program=$(PROGRAM_ADDRESS) \
		-Wl,--defsym=__TEXT_REGION_LENGTH__=30720 -o $@ $(filter %.c,$^) -lm

$(BUILD)/furuta.hex: $(BUILD)/furuta.elf
	avr-objcopy -O ihex -j .text -j .data -j .program $< $@

$(BUILD)/furuta-board: $(wildcard emulator/*.[ch]) Makefile | $(BUILD)
	$(CC) $(WARNINGS) -O2 -o $@ $(filter %.c,$^) -lsimavr

$(TESTS): $(BUILD)/%: test/%.c test/rom.c test/check.h $(SHARED) | $(BUILD)
	$(CC) $(WARNINGS) $(SANITIZE) $(INCLUDE) -o $@ $(filter %.c,$^) -lm

$(TESTS:=.arm): $(BUILD)/%.arm: test/%.c test/rom.c test/cortex_m.c test/check.h $(SHARED) | $(BUILD)
	arm-none-eabi-gcc $(WARNINGS) -mcpu=cortex-m3 -mthumb -O2 $(INCLUDE) --specs=rdimon.specs \
		-Wl,--section-start=.vectors=0 -o $@ $(filter %.c,$^) -lm

$(BUILD)/servo.so: test/servo_library.c $(SHARED) | $(BUILD)
	$(CC) $(WARNINGS) -O2 -shared -fPIC -Icore -o $@ $< $(wildcard core/*.c) -lm

$(BUILD):
	mkdir -p $@
