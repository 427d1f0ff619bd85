/* The start of a Cortex-M's memory: its first stack pointer, and where it begins to run. */
extern void _start(void);

__attribute__((used, section(".vectors"))) static void (*const VECTORS[])(void) = {
    (void (*)(void))0x20010000, _start};
