/* A lock with many waiters has many holds in each wait. So the waits are first merged into a count
 * of waiters over time, and each hold is then visited once for each change of that count. */
#include "locks/tally.h"

/* A sample stands for no more than this many periods. Running time beyond that is unknown. */
#define MOST_PERIODS 2
#define NEGLIGIBLE 1e-6

uint32_t places_find(struct places_of_stacks *places, uint32_t stack, bool with_line)
{
	bool is_new;
	union map_value *known = map_insert(&places->by_stack, stack, with_line, &is_new);

	if (!is_new)
		return (uint32_t)known->number;

	struct place place = { .stack = stack };
	uint64_t key[PLACE_FRAMES + 2] = { 0 };

	place.own = frames_own(places->profile, stack, &place.callee);
	key[PLACE_FRAMES] = (uintptr_t)place.callee;
	key[PLACE_FRAMES + 1] = with_line && place.own.frame ? place.own.frame->line : 0;

	struct frame_walk walk = place.own;

	for (size_t i = 0; i < PLACE_FRAMES && walk.frame; i++, frame_walk_next(&walk))
		key[i] = walk.frame->function + 1;

	union map_value *slot =
		map_insert(&places->by_frames, hash_bytes(key, sizeof(key)), with_line, &is_new);

	if (is_new) {
		slot->number = places->list.count;
		*PUSH(places->list) = place;
	}
	return (uint32_t)(known->number = slot->number);
}

void places_release(struct places_of_stacks *places)
{
	RELEASE(places->list);
	map_deinit(&places->by_stack);
	map_deinit(&places->by_frames);
}

/* The count of a word's waiters changes by `step`. */
struct change {
	uint32_t word;
	uint64_t time_us;
	double step;
};

struct counter {
	const struct locks *locks;
	struct places_of_stacks *places;
	holder_list holders;
	struct map holder_index, activity_index;
};

static struct holder_tally *holder_for(struct counter *counter, const struct hold *hold)
{
	union map_value *slot = map_slot(&counter->holder_index, hold->tid,
					 (uint64_t)hold->doubt << 1 | hold->has_ended);

	if (!slot->number) {
		PUSH(counter->holders)->who = *hold;
		slot->number = counter->holders.count;
	}
	return &counter->holders.at[slot->number - 1];
}

static struct activity *activity_for(struct counter *counter, struct holder_tally *holder,
				     struct activity wanted)
{
	const uint64_t lock =
		wanted.lock ? (uint64_t)(wanted.lock - counter->locks->list.at) + 1 : 0;
	union map_value *slot =
		map_slot(&counter->activity_index,
			 (uint64_t)(holder - counter->holders.at) << 32 | wanted.place,
			 lock << 8 | wanted.kind << 1 | wanted.is_running);

	if (!slot->number) {
		*PUSH(holder->activities) = wanted;
		slot->number = holder->activities.count;
	}
	return &holder->activities.at[slot->number - 1];
}

/* A part of one hold, and how many waited meanwhile. */
struct stretch {
	uint64_t from_us, to_us;
	double waiters;
};

static double overlap(struct stretch stretch, uint64_t from_us, uint64_t to_us)
{
	from_us = MAX(from_us, stretch.from_us);
	to_us = MIN(to_us, stretch.to_us);
	return to_us > from_us ? (double)(to_us - from_us) * stretch.waiters : 0;
}

/* Returns the time that it has accounted for. */
static double add_wait(struct counter *counter, struct holder_tally *holder,
		       const struct wait *wait, struct stretch stretch)
{
	const double blocked = overlap(stretch, wait->start_us, wait_woken_us(wait));
	const double runnable = overlap(stretch, wait_woken_us(wait), wait_resumed_us(wait));

	if (blocked > 0)
		activity_for(counter, holder,
			     (struct activity){
				     .kind = wait->kind,
				     .lock = locks_lock_of(counter->locks, wait),
				     .place = places_find(counter->places, wait->stack, true) })
			->us += blocked;
	if (runnable > 0)
		activity_for(counter, holder,
			     (struct activity){
				     .kind = WAIT_KIND_CPU,
				     .place = places_find(counter->places, wait->stack, false) })
			->us += runnable;
	return blocked + runnable;
}

/* Returns the time that it has accounted for, which is all or nothing. */
static double add_wait_when_seen(struct counter *counter, struct holder_tally *holder,
				 const struct lock_thread *thread, const struct hold *hold,
				 double us)
{
	const struct wait *wait =
		locks_wait_during(counter->locks, thread, hold->seen_us, hold->seen_us);

	return wait ? add_wait(counter, holder, wait,
			       (struct stretch){ wait->start_us, wait->start_us + 1, us })
		    : 0;
}

static size_t moments_before(const struct lock_thread *thread, uint64_t time_us)
{
	size_t low = 0;

	for (size_t high = thread->moments.count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (thread->moments.at[middle]->time_us < time_us)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct activity *running_at(struct counter *counter, struct holder_tally *holder,
				   uint32_t place)
{
	return activity_for(counter, holder,
			    (struct activity){ .is_running = true, .place = place });
}

static void add_hold(struct counter *counter, const struct lock_word *word, const struct hold *hold,
		     struct stretch stretch)
{
	const struct locks *locks = counter->locks;
	const struct lock_thread *thread =
		hold->doubt || hold->has_ended ? NULL
					       : locks_thread(locks, word->recording, hold->tid);
	double left = overlap(stretch, 0, UINT64_MAX);

	if (left <= 0)
		return;

	struct holder_tally *holder = holder_for(counter, hold);

	holder->us += left;
	if (!thread)
		return;
	if (locks_are_estimated(locks, word->recording))
		left -= add_wait_when_seen(counter, holder, thread, hold, left);
	else
		for (size_t i = MAX(locks_waits_begun(locks, thread, stretch.from_us), 1) - 1;
		     i < thread->waits.count &&
		     locks->waits[thread->waits.at[i]].start_us < stretch.to_us;
		     i++)
			left -= add_wait(counter, holder, &locks->waits[thread->waits.at[i]],
					 stretch);
	if (left > NEGLIGIBLE)
		running_at(counter, holder, NO_PLACE)->us += left;
	for (size_t i = moments_before(thread, stretch.from_us);
	     i < thread->moments.count && thread->moments.at[i]->time_us < stretch.to_us; i++)
		running_at(counter, holder,
			   places_find(counter->places, thread->moments.at[i]->stack, false))
			->samples += stretch.waiters;
}

static void add_stretch(struct counter *counter, const struct lock_word *word,
			struct stretch stretch)
{
	for (size_t i = MAX(RANK(word->holds, stretch.from_us), 1) - 1;
	     i < word->holds.count && word->holds.at[i].from_us < stretch.to_us; i++) {
		const struct hold *hold = &word->holds.at[i];

		add_hold(counter, word, hold,
			 (struct stretch){ MAX(stretch.from_us, hold->from_us),
					   MIN(stretch.to_us, hold->to_us), stretch.waiters });
	}
}

static int by_word_and_time(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(a->word, b->word) ?: COMPARE(a->time_us, b->time_us);
}

static int activities_by_time(const void *left, const void *right)
{
	const struct activity *a = left, *b = right;

	return COMPARE(b->us, a->us) ?: COMPARE(a->place, b->place) ?: COMPARE(a->kind, b->kind);
}

static int holders_by_time(const void *left, const void *right)
{
	const struct holder_tally *a = left, *b = right;

	return COMPARE(b->us, a->us) ?: COMPARE(a->who.doubt, b->who.doubt)
				       ?: COMPARE(a->who.tid, b->who.tid);
}

/* Shares the running time out among the samples that fell in it. */
static void finish_holder(struct counter *counter, struct holder_tally *holder)
{
	struct activity *unsampled = running_at(counter, holder, NO_PLACE);
	double samples = 0;
	size_t kept = 0;

	EACH (activity, holder->activities)
		samples += activity->samples;
	if (samples > 0) {
		const double most = MOST_PERIODS * (double)counter->locks->profile->period_us;
		const double each = MIN(unsampled->us / samples, most);

		EACH (activity, holder->activities)
			activity->us += each * activity->samples;
		unsampled->us -= each * samples;
	}
	EACH (activity, holder->activities)
		if (activity->us >= 0.5)
			holder->activities.at[kept++] = *activity;
	holder->activities.count = kept;
	SORT(holder->activities, activities_by_time);
}

holder_list holder_tallies_of(const struct locks *locks, struct places_of_stacks *places,
			      wait_indexes waits)
{
	struct counter counter = { .locks = locks, .places = places };
	VECTOR(struct change) changes = { 0 };
	double waiters = 0;

	EACH (index, waits) {
		const struct wait *wait = &locks->waits[*index];
		const uint32_t word = locks->word_of[*index] - 1;
		size_t unused;
		const struct hold first = locks_first_hold(locks, wait, &unused);

		add_hold(&counter, &locks->words.at[word], &first,
			 (struct stretch){ first.from_us, first.to_us, wait->scale });
		if (first.to_us >= wait_woken_us(wait))
			continue;
		*PUSH(changes) = (struct change){ word, first.to_us, wait->scale };
		*PUSH(changes) = (struct change){ word, wait_woken_us(wait), -wait->scale };
	}
	SORT(changes, by_word_and_time);
	for (size_t i = 0; i + 1 < changes.count; i++) {
		const struct change *change = &changes.at[i];

		waiters = change[1].word == change->word ? waiters + change->step : 0;
		if (waiters > NEGLIGIBLE)
			add_stretch(
				&counter, &locks->words.at[change->word],
				(struct stretch){ change->time_us, change[1].time_us, waiters });
	}
	EACH (holder, counter.holders)
		finish_holder(&counter, holder);
	SORT(counter.holders, holders_by_time);
	RELEASE(changes);
	map_deinit(&counter.holder_index);
	map_deinit(&counter.activity_index);
	return counter.holders;
}

void holder_tallies_deinit(holder_list *holders)
{
	EACH (holder, *holders)
		RELEASE(holder->activities);
	RELEASE(*holders);
}
