#include "heap/accounting.h"

#include "core/log.h"
#include "heap/sampling.h"
#include "heap/settings.h"

struct accounting accounting;

static uint32_t last_clear, epoch;

static uint64_t weight_of(size_t size)
{
	return settings.sample_interval ? sampling_weight(settings.sample_interval, size) : size;
}

COLD void accounting_drop(size_t size)
{
	if (!accounting.incomplete)
		log_problem("the heap profiler's tables are full, so it is dropping allocations. "
			    "Raise HEAP_PROFILE_MAX_MEMORY, or set HEAP_PROFILE_SAMPLE_INTERVAL");
	accounting.incomplete = true;
	accounting.dropped_objects++;
	accounting.dropped_bytes += weight_of(size);
}

/* A new peak touches no site. One that has not changed since then still has the figures of that
 * moment, so it need only save them before its first change. Each peak is higher than the last,
 * so its height identifies it. */
static struct site *save_peak(struct site *site)
{
	if (site->peak != (size_t)accounting.peak) {
		site->peak_objects = site->live_objects;
		site->peak_bytes = site->live_bytes;
		site->peak = (size_t)accounting.peak;
	}
	return site;
}

COLD struct site accounting_site(uint32_t number)
{
	struct site site = *sites_get(number);

	return *save_peak(&site);
}

static HOT void count(uint32_t number, size_t size, bool is_new)
{
	struct site *site = save_peak(sites_get(number));
	const uint64_t weight = weight_of(size);

	site->live_objects++;
	site->live_bytes += size;
	if (is_new) {
		site->objects++;
		site->bytes += size;
		accounting.allocated += weight;
	} else {
		accounting.freed -= weight;
	}
	if (accounting.allocated - accounting.freed > accounting.peak) {
		accounting.peak = accounting.allocated - accounting.freed;
		accounting.peak_time = sys_now();
	}
}

void accounting_count(uint32_t number, size_t size)
{
	count(number, size, true);
}

void accounting_count_again(uint32_t number, size_t size)
{
	count(number, size, false);
}

HOT void accounting_discount(uint32_t number, size_t size)
{
	struct site *site = save_peak(sites_get(number));

	site->live_bytes -= size;
	site->live_objects--;
	accounting.freed += weight_of(size);
}

HOT void accounting_add(const struct call *call, struct block block)
{
	const uint32_t interval = settings.sample_interval,
		       number = sites_intern(
			       call, interval ? sampling_group(interval, block.size) : 0, false);
	struct removal stale;

	/* A block at this address may have been freed in a way that the agent does not see. */
	if (*blocks_filter_slot(block.address) && accounting_remove(block.address, &stale))
		accounting.missed_a_free = true;
	block.site = number & BLOCK_MAX_SITE;
	block.counted = settings.counts_blocks;
	if (!number || number > BLOCK_MAX_SITE || !blocks_add(block))
		accounting_drop(block.size);
	else if (block.counted)
		accounting_count(number, block.size);
}

HOT bool accounting_remove(uintptr_t address, struct removal *removal)
{
	struct block *block = &removal->block;

	removal->epoch = epoch;
	if (!blocks_remove(address, block))
		return false;
	if (block->counted)
		accounting_discount(block->site, block->size);
	return true;
}

COLD void accounting_restore(const struct removal *removal)
{
	struct block block = removal->block;

	if (removal->epoch < last_clear)
		return;
	block.counted &= removal->epoch == epoch;
	if (!blocks_add(block))
		accounting_drop(block.size);
	else if (block.counted)
		accounting_count_again(block.site, block.size);
}

COLD void accounting_restart(void)
{
	epoch++;
	blocks_discount();
	for (uint32_t number = 1; number <= sites_count(); number++)
		*sites_get(number) = (struct site){ .key = sites_get(number)->key };
	accounting = (struct accounting){ .incomplete = accounting.incomplete,
					  .missed_a_free = accounting.missed_a_free };
}

COLD void accounting_clear(void)
{
	last_clear = ++epoch;
	blocks_clear();
	sites_clear();
	accounting = (struct accounting){ 0 };
}
