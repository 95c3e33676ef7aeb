/* Division, by the names of ARM's run-time ABI. libgcc's is unrolled, and ten times the size. */
#include <stdint.h>

#define LOCAL __attribute__((visibility("hidden"), used, weak))

/* The quotient goes to r0 and the remainder to r1. A divisor of 0 gives a quotient of 0. */
LOCAL uint64_t divide(uint32_t rest, uint32_t divisor) __asm__("__aeabi_uidivmod");

uint64_t divide(uint32_t rest, uint32_t divisor)
{
	uint32_t quotient = 0, bit = divisor != 0;

	for (; bit && divisor <= rest >> 1; bit <<= 1)
		divisor <<= 1;
	for (; bit; bit >>= 1, divisor >>= 1) {
		if (rest >= divisor) {
			rest -= divisor;
			quotient |= bit;
		}
	}

	const union {
		uint32_t registers[2];
		uint64_t both;
	} result = { { quotient, rest } };

	return result.both;
}

LOCAL uint64_t quotient_only(uint32_t rest, uint32_t divisor) __asm__("__aeabi_uidiv")
	__attribute__((alias("__aeabi_uidivmod")));
