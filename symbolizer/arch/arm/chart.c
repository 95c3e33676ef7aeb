#include "arch/arm/chart.h"

#include <string.h>

#define MAX_CODE (512u << 20)

struct instruction chart_decode(const struct arm_chart *chart, uint32_t address)
{
	uint32_t offset = (address & ~1u) - chart->start, left = chart->size - offset;
	const uint8_t *at = chart->code + offset;
	struct instruction result = { .operation = OP_INVALID, .size = 2, .condition = ARM_ALWAYS };

	if (address & 1 && (left >= 4 || little16(at) < 0xe800))
		result = decode_thumb(little16(at), left >= 4 ? little16(at + 2) : 0, address - 1);
	else if (address % 4 == 0 && left >= 4)
		result = decode_arm(little32(at), address);
	return result;
}

struct arm_chart *chart_create(const struct elf_file *file, struct span span, bool partial)
{
	uint64_t start = span.start & ~1ull, size = (span.end - start) & ~1ull;
	const uint8_t *code = elf_bytes_at(file, start, size);

	if (!code || !size || size > MAX_CODE || span.end > UINT32_MAX)
		return NULL;

	struct arm_chart *chart = allocate(1, sizeof(*chart));

	*chart = (struct arm_chart){ .file = file,
				     .code = code,
				     .start = (uint32_t)start,
				     .size = (uint32_t)size,
				     .partial = partial,
				     .marks = allocate(size / 2, sizeof(*chart->marks)),
				     .cells = allocate(size / 2, sizeof(*chart->cells)) };
	return chart;
}

static void drop_functions(struct arm_chart *chart)
{
	EACH (function, chart->functions) {
		RELEASE(function->exits);
		free(function->body);
	}
	RELEASE(chart->functions);
	RELEASE(chart->points);
}

void chart_clear(struct arm_chart *chart)
{
	drop_functions(chart);
	memset(chart->cells, 0, chart->size / 2 * sizeof(*chart->cells));
}

void chart_destroy(struct arm_chart *chart)
{
	if (!chart)
		return;
	drop_functions(chart);
	free(chart->marks);
	free(chart->cells);
	free(chart);
}
