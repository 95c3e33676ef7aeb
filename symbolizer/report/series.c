#include "report/series.h"

#include <string.h>

static const char *run_of(const struct recording *recording)
{
	return recording->heap.run ? recording->heap.run : recording->path;
}

static int by_run_and_number(const void *left, const void *right)
{
	const struct recording *a = *(const struct recording *const *)left,
			       *b = *(const struct recording *const *)right;

	if (run_of(a) != run_of(b))
		return strcmp(run_of(a), run_of(b));
	return a->heap.number != b->heap.number ? COMPARE(a->heap.number, b->heap.number)
						: COMPARE(a, b);
}

dump_list series_order(const struct profile *profile)
{
	dump_list dumps = { 0 };
	size_t kept = 0;

	EACH (recording, profile->recordings)
		if (!recording->is_base && !recording->lacks_peak && profile->kind.is_cumulative)
			*PUSH(dumps) = recording;
	SORT(dumps, by_run_and_number);
	/* Drop a dump that was given twice. */
	EACH (dump, dumps)
		if (!kept || run_of(*dump) != run_of(dumps.at[kept - 1]) ||
		    (*dump)->heap.number != dumps.at[kept - 1]->heap.number)
			dumps.at[kept++] = *dump;
	dumps.count = kept;
	return dumps;
}

size_t series_run_length(dump_list dumps, size_t first)
{
	size_t end = first;

	while (end < dumps.count && run_of(dumps.at[end]) == run_of(dumps.at[first]))
		end++;
	return end - first;
}
