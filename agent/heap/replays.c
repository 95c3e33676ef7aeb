#include "heap/replays.h"

#include "heap/libraries.h"
#include "heap/settings.h"
#include "heap/stack_probe.h"
#include "heap/table.h"

#define INDEX_BITS 12
#define MOST_STEPS 32768
/* The replays take at most this fraction of the tables' cap. */
#define CAP_SHARE 128
#define MOST_TRIES 12

/* A replay begins with a step that holds sp and the stack's top. Each further step is a stack
 * word, or has one of these in place of the address. */
enum action {
	ACTION_LIBRARY, /* The value is the number of a library that must still be loaded. */
	/* The value is the end of these many pages, which must still be readable. */
	ACTION_ONE_PAGE = 1,
	ACTION_TWO_PAGES = 2,
	ACTION_END, /* The value is the site. */
};

struct step {
	uintptr_t address, value;
};

struct store {
	uint16_t index[1 << INDEX_BITS]; /* The number of a replay's first step, from 1, or 0. */
	struct step steps[];
};

static struct {
	struct area store;
	size_t used, capacity; /* In steps. */
	uint32_t refreshes;    /* Of the libraries, when the store was last emptied. */
	/* For the replay that is being noted. `next` is null if there is none. */
	struct step *next, *end;
	uint16_t *slot;
} replays;

static COLD bool start_anew(void)
{
	const size_t share = settings.max_memory / CAP_SHARE / sizeof(struct step);

	replays_clear();
	replays.capacity = share < MOST_STEPS ? share : MOST_STEPS;
	replays.refreshes = libraries.refreshes;
	return area_reserve(&replays.store,
			    sizeof(struct store) + replays.capacity * sizeof(struct step));
}

/* Returns the site, or else 0 and the first word that differs. */
static INLINE uint32_t play(const struct step *step, uintptr_t sp, uintptr_t top, uintptr_t *found)
{
	if (step->address != sp || step->value != top)
		return 0;
	for (;;) {
		while ((++step)->address > ACTION_END)
			if ((*found = *(const uintptr_t *)step->address) != step->value)
				return 0;
		if (step->address == ACTION_END)
			return (uint32_t)step->value;
		if (step->address == ACTION_LIBRARY
			    ? !module_is_loaded(&libraries_get((uint32_t)step->value)->module)
			    : stack_probe(sp, top, step->value - step->address * SYS_PAGE) <
				      step->value)
			return 0;
	}
}

/* Many stacks have the same sp and innermost caller. So a replay that fails leads on to another, by
 * a hash of the word at which it failed. */
HOT uint32_t replays_find(const struct call *call, uintptr_t top)
{
	if (UNLIKELY(!replays.store.at || replays.refreshes != libraries.refreshes) &&
	    !start_anew())
		return 0;

	struct store *store = replays.store.at;
	const uintptr_t sp = (uintptr_t)(call + 1);
	uintptr_t found = call->lr;
	uint32_t hash = (uint32_t)sp * TABLE_SPREAD;
	uint16_t *slot;

	for (unsigned tries = 1;; tries++) {
		hash = (hash + (uint32_t)found) * TABLE_SPREAD;
		slot = &store->index[hash >> (32 - INDEX_BITS)];
		if (!*slot)
			break;

		const uint32_t site = play(&store->steps[*slot - 1], sp, top, &found);

		if (site)
			return site;
		if (tries == MOST_TRIES)
			break;
	}
	replays.slot = slot;
	replays.next = store->steps + replays.used;
	replays.end = store->steps + replays.capacity;
	replays_note_word(sp, top);
	return 0;
}

HOT void replays_note_word(uintptr_t address, uintptr_t value)
{
	if (replays.next && replays.next < replays.end)
		*replays.next++ = (struct step){ address, value };
}

COLD void replays_note_probe(uintptr_t page, uintptr_t end)
{
	replays_note_word(end - page > SYS_PAGE ? ACTION_TWO_PAGES : ACTION_ONE_PAGE, end);
}

void replays_give_up(void)
{
	replays.next = NULL;
}

static void keep(uint32_t site)
{
	const struct store *store = replays.store.at;
	const struct library *library = libraries_get(1);

	for (uint32_t number = 1; number <= libraries.count; number++, library++)
		if (!library->permanent && library->checked == libraries.walk)
			replays_note_word(ACTION_LIBRARY, number);
	replays_note_word(ACTION_END, site);
	if (replays.next < replays.end) {
		*replays.slot = (uint16_t)(replays.used + 1);
		replays.used = (size_t)(replays.next - store->steps);
	} else if (replays.used > replays.capacity / 2) {
		/* The stacks that are still in use soon get new replays. */
		replays_clear();
	}
}

COLD void replays_end(uint32_t site)
{
	if (site && replays.next && !libraries.is_in_doubt)
		keep(site);
	replays.next = NULL;
}

COLD void replays_clear(void)
{
	area_release(&replays.store);
	replays.used = 0;
}
