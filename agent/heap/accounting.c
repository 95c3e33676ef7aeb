#include "heap/accounting.h"

#include "core/log.h"
#include "heap/code_addresses.h"
#include "heap/libraries.h"
#include "heap/sampling.h"
#include "heap/settings.h"
#include "heap/sites.h"

struct accounting accounting;

static uint32_t last_clear, epoch;

static uint64_t weight_of(const struct block *block)
{
	return sampling_weight(settings.sample_interval, block->size);
}

static void drop(const struct block *block)
{
	if (!accounting.incomplete)
		log_problem("the heap profiler's tables are full, so it is dropping allocations. "
			    "Raise HEAP_PROFILE_MAX_MEMORY, or set HEAP_PROFILE_SAMPLE_INTERVAL");
	accounting.incomplete = true;
	accounting.dropped_objects++;
	accounting.dropped_bytes += weight_of(block);
}

static void count_as_live(const struct block *block)
{
	struct site *site = sites_get(block->site);

	site->live_objects++;
	site->live_bytes += block->size;
}

void accounting_add(const struct call *call, struct block block)
{
	uint32_t number = sites_intern(call, sampling_group(settings.sample_interval, block.size));
	struct removal stale;

	/* A block at this address may have been freed in a way that the agent does not see. */
	accounting.missed_a_free |= accounting_remove(block.address, &stale);
	block.site = number & BLOCK_MAX_SITE;
	block.counted = true;
	if (!number || number > BLOCK_MAX_SITE || !blocks_add(block)) {
		drop(&block);
		return;
	}
	sites_get(number)->objects++;
	sites_get(number)->bytes += block.size;
	count_as_live(&block);
	accounting.allocated += weight_of(&block);
	if (accounting.allocated - accounting.freed > accounting.peak)
		accounting.peak = accounting.allocated - accounting.freed;
}

bool accounting_remove(uintptr_t address, struct removal *removal)
{
	struct block *block = &removal->block;

	removal->epoch = epoch;
	if (!blocks_remove(address, block))
		return false;
	if (block->counted) {
		sites_get(block->site)->live_bytes -= block->size;
		sites_get(block->site)->live_objects--;
		accounting.freed += weight_of(block);
	}
	return true;
}

void accounting_restore(const struct removal *removal)
{
	struct block block = removal->block;

	if (removal->epoch < last_clear)
		return;
	block.counted &= removal->epoch == epoch;
	if (!blocks_add(block)) {
		drop(&block);
	} else if (block.counted) {
		count_as_live(&block);
		accounting.freed -= weight_of(&block);
	}
}

void accounting_restart(void)
{
	epoch++;
	blocks_discount();
	for (uint32_t number = 1; number <= sites_count(); number++)
		*sites_get(number) = (struct site){ .key = sites_get(number)->key };
	accounting = (struct accounting){ .incomplete = accounting.incomplete,
					  .missed_a_free = accounting.missed_a_free };
}

void accounting_clear(void)
{
	last_clear = ++epoch;
	blocks_clear();
	sites_clear();
	code_addresses_clear();
	libraries_clear();
	accounting = (struct accounting){ 0 };
}
