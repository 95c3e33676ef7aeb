/* The demo's shared library. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void dsp_generate(float *samples, size_t count, unsigned seed);
void dsp_smooth(float *samples, size_t count);
uint32_t dsp_checksum(const void *data, size_t size);
