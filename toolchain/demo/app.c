/* Two threads of made-up sensor work. It knows nothing of the profiler. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "dsp.h"

#define SAMPLES 2048
#define CPU_SECONDS 3

static int by_value(const void *left, const void *right)
{
	float a = *(const float *)left, b = *(const float *)right;

	return (a > b) - (a < b);
}

__attribute__((noinline)) static float find_median(float *samples)
{
	qsort(samples, SAMPLES, sizeof(*samples), by_value);
	return samples[SAMPLES / 2];
}

static void *filter_thread(void *result)
{
	float samples[SAMPLES];

	for (unsigned round = 0; clock() < CPU_SECONDS * CLOCKS_PER_SEC; round++) {
		dsp_generate(samples, SAMPLES, round);
		dsp_smooth(samples, SAMPLES);
		*(float *)result = find_median(samples);
	}
	return NULL;
}

__attribute__((noinline)) static uint32_t send_report(unsigned number)
{
	char packet[8192];
	size_t size = 0;

	while (size < sizeof(packet) - 32)
		size += (size_t)snprintf(packet + size, 32, "%u:%zu,", number, size);
	return dsp_checksum(packet, size) ^ number;
}

int main(void)
{
	pthread_t filter;
	uint32_t checksum = 0;
	float median = 0;

	if (pthread_create(&filter, NULL, filter_thread, &median))
		return EXIT_FAILURE;
	for (unsigned number = 0; clock() < CPU_SECONDS * CLOCKS_PER_SEC; number++)
		checksum ^= send_report(number);
	pthread_join(filter, NULL);
	printf("median %.3f, checksum %08x\n", median, checksum);
	return EXIT_SUCCESS;
}
