#include "resolve/memory_accounts.h"

#include "base/text.h"
#include "profile/heap_memory.h"
#include "profile/sizes.h"

/* Every process has some stack and static data, and the allocator its own records. */
#define NOTABLE_BYTES (1 << 20)
#define NOTABLE_SHARE 0.25
#define EXACT_SHARE 0.01

#define SIZE(bytes) size_text(bytes, false).text

static struct amount when(const struct heap_memory *memory)
{
	struct amount text = { "" };

	if (memory->dumps == 1 && memory->peak_time_us)
		snprintf(text.text, sizeof(text.text), ", %.28s after the start",
			 seconds_text((double)memory->peak_time_us / 1e6).text);
	return text;
}

static void tell_peak(const struct heap_memory *memory, struct notices *notices)
{
	const int64_t rows = memory->allocated + memory->mapped;

	if (memory->dumps > 1)
		notice(notices,
		       "these are the peaks of %zu processes, %s in all, each at its own time",
		       memory->dumps, SIZE(rows));
	else
		notice(notices, "this is the heap at its peak of %s%s", SIZE(rows),
		       when(memory).text);
	if (!memory->is_sampled &&
	    (double)(memory->peak - rows) > EXACT_SHARE * (double)memory->peak)
		notice(notices, "the highest figure was %s, and these stacks hold %.1f%% of that",
		       SIZE(memory->peak), percent((double)rows, (double)memory->peak));
	if (memory->highest_resident)
		notice(notices, "the highest resident size was %s%s",
		       SIZE(memory->highest_resident), memory->dumps > 1 ? " in all" : "");
}

static void tell_resident(const struct heap_memory *memory, struct notices *notices)
{
	const int64_t rows = memory->allocated + memory->mapped;
	const int64_t most = heap_memory_explained(memory);
	struct pool pool = { 0 };
	const char *parts = memory->mapped
				    ? pool_format(&pool, ", with %s from malloc and %s from mmap",
						  SIZE(memory->allocated), SIZE(memory->mapped))
				    : "";
	const char *rest =
		memory->anonymous
			? pool_format(&pool, "; files back %s, and the agent uses %s",
				      SIZE(memory->resident - memory->anonymous), SIZE(memory->own))
			: "";
	const char *whose = memory->dumps > 1 ? pool_format(&pool, "%zu processes'", memory->dumps)
					      : "the process's";

	if (rows == most)
		notice(notices, "the heap explains %s (%.0f%%) of %s resident size of %s%s%s",
		       SIZE(rows), percent((double)rows, (double)memory->resident), whose,
		       SIZE(memory->resident), parts, rest);
	else
		notice(notices,
		       "the heap explains at most %s (%.0f%%) of %s resident size of %s%s. It has "
		       "%s "
		       "in use%s, so %ssome of that is untouched or swapped out",
		       SIZE(most), percent((double)most, (double)memory->resident), whose,
		       SIZE(memory->resident), rest, SIZE(rows), parts,
		       memory->is_sampled ? "the estimate is high, or " : "");
	pool_deinit(&pool);
}

static void tell_unexplained(const struct heap_memory *memory, struct notices *notices)
{
	const int64_t rest = heap_memory_unexplained(memory);

	if (rest < NOTABLE_BYTES || (double)rest < NOTABLE_SHARE * (double)memory->resident)
		return;
	notice(notices,
	       "%s of anonymous memory is in no stack of this report. It may be %sfreed blocks "
	       "that "
	       "the allocator has kept, threads' stacks or static data%s",
	       SIZE(rest), memory->counts_mmap ? "" : "the program's own mappings, ",
	       memory->counts_mmap ? ", or from calls to mmap that do not go through libc's"
				   : ". To count calls to mmap by stack, record with "
				     "HEAP_PROFILE_MMAP=1");
}

void memory_accounts_give(const struct profile *profile, struct notices *notices)
{
	const struct heap_memory memory = heap_memory_of(profile);
	const int64_t rows = memory.allocated + memory.mapped;

	if (!memory.dumps)
		return;
	if (profile->kind.is_at_peak) {
		tell_peak(&memory, notices);
		return;
	}
	if (memory.resident) {
		tell_resident(&memory, notices);
		tell_unexplained(&memory, notices);
	}
	if (memory.peak - rows >= MAX(NOTABLE_BYTES, rows))
		notice(notices, "the heap had %s at its peak%s, and has %s in use now%s",
		       SIZE(memory.peak), when(&memory).text, SIZE(rows),
		       memory.has_peak_rows ? "; --peak shows it at that moment" : "");
}

static void tell_lack(const struct recording *recording, struct notices *notices)
{
	const struct heap_facts *heap = &recording->heap;

	if (heap->is_leak_check)
		notice(notices, "%s: a leak check has no peak. Record heap dumps, with HEAPPROFILE",
		       recording->path);
	else if (recording->is_cut_copy)
		notice(notices, "%s: the part that has its peak is lost", recording->path);
	else if (heap->peak_bytes)
		notice(notices,
		       "%s: its peak was %s, but it does not say which stacks held that. Record it "
		       "again with this version of crossprof's heap agent",
		       recording->path, SIZE((int64_t)heap->peak_bytes));
	else
		notice(notices,
		       "%s: it does not record the heap at its peak. Only the dumps of crossprof's "
		       "heap agent do, and what was converted from them with --peak",
		       recording->path);
}

bool memory_accounts_require_peak(struct profile *profile, struct notices *notices)
{
	bool has_any = false, has_base = true;

	if (!profile->kind.is_at_peak) {
		notice(notices, "%s: --peak needs a heap dump, and this is a %s profile",
		       profile->recordings.at->path, profile->kind.name);
		return false;
	}
	EACH (recording, profile->recordings) {
		if (recording->is_superseded)
			continue;
		has_any |= recording->heap.has_peak_rows && !recording->is_base;
		if (recording->heap.has_peak_rows)
			continue;
		tell_lack(recording, notices);
		has_base &= !recording->is_base;
		recording->is_superseded = recording->lacks_peak = true;
	}
	return has_any && has_base;
}
