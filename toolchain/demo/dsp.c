#include "dsp.h"

#include <math.h>

#define TAPS 24

void dsp_generate(float *samples, size_t count, unsigned seed)
{
	for (size_t i = 0; i < count; i++)
		samples[i] = (float)sin((double)(i + seed) * 0.37);
}

static inline float average(const float *window)
{
	float sum = 0;

	for (size_t i = 0; i < TAPS; i++)
		sum += window[i];
	return sum / TAPS;
}

void dsp_smooth(float *samples, size_t count)
{
	for (size_t i = 0; i + TAPS <= count; i++)
		samples[i] = average(samples + i);
}

uint32_t dsp_checksum(const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint32_t crc = ~0u;

	for (size_t i = 0; i < size; i++) {
		crc ^= bytes[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return ~crc;
}
