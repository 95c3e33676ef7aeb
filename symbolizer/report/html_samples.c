#include "report/html_samples.h"

#include <inttypes.h>
#include <string.h>

#define MOST_SAMPLES 100000
/* With fewer slots the timeline would be of no use, and little would be saved. */
#define FEWEST_SLOTS 15

static int by_place(const struct page_sample *a, const struct page_sample *b)
{
	return memcmp(a, b, offsetof(struct page_sample, slot));
}

static int by_place_and_slot(const void *left, const void *right)
{
	const struct page_sample *a = left, *b = right;
	const int order = by_place(a, b);

	return order ? order : COMPARE(a->slot, b->slot);
}

/* The list must be sorted. */
static void merge_slots(page_sample_list *samples, uint32_t factor)
{
	size_t kept = 0;

	EACH (sample, *samples) {
		sample->slot /= factor;
		if (!kept || by_place_and_slot(&samples->at[kept - 1], sample) != 0) {
			samples->at[kept++] = *sample;
			continue;
		}
		for (size_t i = 0; i < MAX_VALUES; i++)
			samples->at[kept - 1].values[i] += sample->values[i];
	}
	samples->count = kept;
}

static bool repeats(const struct page_sample *earlier, const struct page_sample *sample)
{
	return by_place(earlier, sample) == 0 && earlier->slot + earlier->span == sample->slot &&
	       memcmp(earlier->values, sample->values, sizeof(sample->values)) == 0;
}

static size_t count_distinct(page_sample_list samples)
{
	size_t count = 0;

	EACH (sample, samples)
		count += sample == samples.at || !repeats(sample - 1, sample);
	return count;
}

uint32_t page_samples_shrink(page_sample_list *samples)
{
	uint32_t factor = 1, last_slot = 0;
	size_t kept = 0;

	EACH (sample, *samples)
		last_slot = MAX(last_slot, sample->slot);
	SORT(*samples, by_place_and_slot);
	merge_slots(samples, 1);
	for (; last_slot / factor >= 2 * FEWEST_SLOTS && count_distinct(*samples) > MOST_SAMPLES;
	     factor *= 2)
		merge_slots(samples, 2);
	EACH (sample, *samples) {
		if (kept && repeats(&samples->at[kept - 1], sample))
			samples->at[kept - 1].span++;
		else
			samples->at[kept++] = *sample;
	}
	samples->count = kept;
	return factor;
}

void page_samples_print(FILE *out, page_sample_list samples, size_t type_count)
{
	fputs(",\n\"samples\":[", out);
	EACH (each, samples) {
		fprintf(out,
			"%s%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRIu32
			",%" PRIu32 ",%" PRIu32,
			each == samples.at ? "" : ",", each->function_node, each->line_node,
			each->thread, each->process, each->is_base, each->is_in_kernel, each->slot,
			each->span);
		for (size_t i = 0; i < type_count; i++)
			fprintf(out, ",%" PRId64, each->values[i]);
	}
	fputc(']', out);
}
