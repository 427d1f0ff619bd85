#include "fixed.h"

#ifdef __AVR_HAVE_MUL__

/* 46 cycles. The compiler's own takes 120, with which the servo would not fit its millisecond. */
int32_t times_fraction(int32_t value, uint16_t fraction) {
    int32_t result;
    uint8_t below, zero; /* `below` is the byte under the result's lowest */
    __asm__("   clr  %[zero]           \n"
            "   mul  %A[value], %A[by] \n"
            "   mov  %[below], r1      \n"
            "   mul  %C[value], %A[by] \n"
            "   movw %A[result], r0    \n"
            "   mul  %D[value], %B[by] \n"
            "   movw %C[result], r0    \n"
            "   mul  %A[value], %B[by] \n"
            "   add  %[below], r0      \n"
            "   adc  %A[result], r1    \n"
            "   adc  %B[result], %[zero] \n"
            "   adc  %C[result], %[zero] \n"
            "   adc  %D[result], %[zero] \n"
            "   mul  %B[value], %A[by] \n"
            "   add  %[below], r0      \n"
            "   adc  %A[result], r1    \n"
            "   adc  %B[result], %[zero] \n"
            "   adc  %C[result], %[zero] \n"
            "   adc  %D[result], %[zero] \n"
            "   mul  %B[value], %B[by] \n"
            "   lsl  %[below]          \n" /* its top bit rounds */
            "   adc  %A[result], r0    \n"
            "   adc  %B[result], r1    \n"
            "   adc  %C[result], %[zero] \n"
            "   adc  %D[result], %[zero] \n"
            "   mul  %C[value], %B[by] \n"
            "   add  %B[result], r0    \n"
            "   adc  %C[result], r1    \n"
            "   adc  %D[result], %[zero] \n"
            "   mul  %D[value], %A[by] \n"
            "   add  %B[result], r0    \n"
            "   adc  %C[result], r1    \n"
            "   adc  %D[result], %[zero] \n"
            "   sbrs %D[value], 7      \n" /* so far a negative value was taken as 2^32 more */
            "   rjmp 1f                \n"
            "   sub  %C[result], %A[by] \n"
            "   sbc  %D[result], %B[by] \n"
            "1: clr  __zero_reg__      \n"
            : [result] "=&r"(result), [below] "=&r"(below), [zero] "=&r"(zero)
            : [value] "r"(value), [by] "r"(fraction));
    return result;
}

#else

int32_t times_fraction(int32_t value, uint16_t fraction) {
    return ((int64_t)value * fraction + Q16_ONE / 2) >> 16;
}

#endif
