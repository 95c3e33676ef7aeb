#include "locks/locks.h"

#include <string.h>

#include "locks/holds.h"
#include "locks/still_waits.h"

/* Where the futex lies in musl's mutex, and the two in glibc's rwlock. */
#define MUSL_MUTEX_FUTEX 4
#define READERS_FUTEX 8
#define WRITERS_FUTEX 12

struct builder {
	struct locks *locks;
	const struct profile *profile;
	uint8_t *sorts; /* For each stack, its enum lock_sort plus one, or 0. */
	struct map word_index, lock_index;
	struct lock_namer namer;
};

/* A backtrace has no capture. Its processes follow each other, and the same file may be given
 * twice.
 */
static void number_files(struct locks *locks)
{
	const struct recording *first = NULL;

	locks->file_of = allocate(locks->profile->recordings.count, sizeof(*locks->file_of));
	EACH (recording, locks->profile->recordings) {
		if (!first || first->capture != recording->capture ||
		    (!first->capture &&
		     (strcmp(first->path, recording->path) != 0 || first->pid == recording->pid)))
			first = recording;
		locks->file_of[recording - locks->profile->recordings.at] =
			(uint32_t)(first - locks->profile->recordings.at);
	}
}

static struct lock_thread *thread_for(struct locks *locks, uint32_t recording, uint32_t thread)
{
	bool is_new;
	union map_value *slot = map_insert(&locks->thread_index, locks->file_of[recording],
					   locks->profile->threads.at[thread].tid, &is_new);

	if (is_new) {
		slot->number = locks->threads.count;
		(void)PUSH(locks->threads);
	}

	struct lock_thread *found = &locks->threads.at[slot->number];

	found->thread = thread;
	return found;
}

static void list_threads(struct locks *locks)
{
	const struct wait_history *history = &locks->profile->history;

	for (uint32_t i = 0; i < locks->wait_count; i++) {
		struct lock_thread *thread =
			thread_for(locks, locks->waits[i].recording, locks->waits[i].thread);

		*PUSH(thread->waits) = i;
	}
	EACH (moment, history->moments) {
		struct lock_thread *thread = thread_for(locks, moment->recording, moment->thread);

		*PUSH(thread->moments) = moment;
	}
	EACH (stretch, history->stretches)
		thread_for(locks, stretch->recording, stretch->thread)->until_us =
			stretch->record.to_us;
}

static enum lock_sort sort_of_stack(struct builder *builder, uint32_t stack)
{
	if (!builder->sorts[stack])
		builder->sorts[stack] = (uint8_t)(frames_lock_sort(builder->profile, stack) + 1);
	return (enum lock_sort)(builder->sorts[stack] - 1);
}

/*
 * An address can serve several purposes in turn, so waits whose frames show no pthread lock have a
 * word of their own. In a backtrace each wait has one, since the owners were read one by one.
 */
static uint64_t word_key(uint32_t recording, bool is_doubted)
{
	return (uint64_t)recording << 1 | is_doubted;
}

static struct lock_word *add_wait(struct builder *builder, uint32_t index)
{
	struct locks *locks = builder->locks;
	const struct wait *wait = &locks->waits[index];
	const enum lock_sort sort = sort_of_stack(builder, wait->stack);
	const bool is_doubted =
		sort == LOCK_CONDITION || sort == LOCK_INTERNAL || sort == LOCK_OTHER;
	union map_value *slot =
		map_slot(&builder->word_index, word_key(wait->recording, is_doubted), wait->futex);

	if (!slot->number || locks->traces.count) {
		*PUSH(locks->words) = (struct lock_word){ .address = wait->futex,
							  .recording = wait->recording,
							  .is_doubted = is_doubted };
		slot->number = locks->words.count;
	}

	struct lock_word *word = &locks->words.at[slot->number - 1];

	if (sort == LOCK_MUTEX || sort == LOCK_RWLOCK || sort == LOCK_JOIN)
		word->sort = sort;
	else if (wait->kind == WAIT_KIND_JOIN)
		word->sort = LOCK_JOIN;
	word->is_lock |= wait->kind == WAIT_KIND_LOCK || wait->kind == WAIT_KIND_JOIN;
	*PUSH(word->waits) = index;
	locks->word_of[index] = (uint32_t)slot->number;
	return word;
}

static enum lock_sort sort_of_type(enum futex_type type)
{
	return type == FUTEX_JOIN                                                     ? LOCK_JOIN
	       : type == FUTEX_RWLOCK_FOR_READING || type == FUTEX_RWLOCK_FOR_WRITING ? LOCK_RWLOCK
										      : LOCK_MUTEX;
}

static void add_sighting(struct lock_word *word, const struct holder_record *record)
{
	const bool is_release = record->flags & HOLDER_RELEASED;

	if (record->span_us > UINT64_MAX - record->time_us || (is_release && !record->tid))
		return;
	if (!is_release && record->type != FUTEX_UNKNOWN) {
		/* The kernel's rules for a lock that inherits priority hold whoever uses it. */
		if (record->type >= FUTEX_TYPES ||
		    (record->type != FUTEX_PRIORITY_MUTEX &&
		     (word->is_doubted ||
		      (word->sort && word->sort != sort_of_type(record->type)))))
			return;
		word->type = (enum futex_type)record->type;
		word->typed_us = record->time_us;
		word->sort = sort_of_type(word->type);
		word->is_lock = true;
		word->has_an_owner |= record->tid != 0;
	}
	*PUSH(word->sightings) = (struct lock_sighting){
		.until_us = record->time_us + record->span_us,
		.time_us = record->time_us,
		.tid = is_release || record->type != FUTEX_UNKNOWN ? record->tid : 0,
		.is_release = is_release,
		.has_ended = record->flags & HOLDER_HAS_ENDED,
	};
}

static void add_labels(struct lock_word *word, struct futex_labels futex)
{
	add_sighting(word, &(struct holder_record){ .type = futex.type,
						    .flags = futex.flags & FUTEX_OWNER_IS_GONE
								     ? HOLDER_HAS_ENDED
								     : 0,
						    .tid = futex.owner });
}

static void list_words(struct builder *builder)
{
	struct locks *locks = builder->locks;
	const struct profile *profile = builder->profile;

	for (uint32_t i = 0; i < locks->wait_count; i++) {
		const struct wait *wait = &locks->waits[i];

		if ((wait->flags & (WAIT_ON_FUTEX | WAIT_PREEMPTED)) != WAIT_ON_FUTEX ||
		    profile->recordings.at[wait->recording].is_base)
			continue;

		struct lock_word *word = add_wait(builder, i);

		if (locks->traces.count)
			add_labels(word, still_futex_of(profile, locks->traces.at[i]));
	}
	EACH (sighting, profile->history.sightings) {
		for (unsigned is_doubted = 0; is_doubted < 2; is_doubted++) {
			const uint64_t number = map_get(&builder->word_index,
							word_key(sighting->recording, is_doubted),
							sighting->record.address)
							.number;

			if (number)
				add_sighting(&locks->words.at[number - 1], &sighting->record);
		}
	}
}

static uint64_t lock_address(const struct builder *builder, const struct lock_word *word)
{
	if (word->type == FUTEX_RWLOCK_FOR_READING || word->type == FUTEX_RWLOCK_FOR_WRITING)
		return word->address -
		       (word->type == FUTEX_RWLOCK_FOR_READING ? READERS_FUTEX : WRITERS_FUTEX);
	if (word->type == FUTEX_OWNERLESS_MUTEX || word->type == FUTEX_ABANDONED_MUTEX ||
	    (word->sort == LOCK_MUTEX &&
	     frames_are_of_musl(builder->profile, builder->locks->waits[*word->waits.at].stack)))
		return word->address - MUSL_MUTEX_FUTEX;
	return word->address;
}

/* Several files of one process share their locks. */
static void find_lock(struct builder *builder, struct lock_word *word)
{
	struct locks *locks = builder->locks;
	const struct lock_name name =
		word->sort == LOCK_JOIN ? (struct lock_name){ .text = "the end of a thread",
							      .address = word->address }
					: lock_name_of(&builder->namer, word->recording,
						       lock_address(builder, word), word->sort);
	const uint64_t pid = builder->profile->recordings.at[word->recording].pid;
	bool is_new;
	union map_value *slot =
		map_insert(&builder->lock_index, hash_bytes(name.text, strlen(name.text)) + pid,
			   name.address, &is_new);

	if (is_new) {
		slot->number = locks->list.count;
		*PUSH(locks->list) =
			(struct lock){ .name = name, .pid = pid, .recording = word->recording };
	}
	word->lock = (uint32_t)slot->number;

	struct lock *lock = &locks->list.at[word->lock];

	lock->sort = lock->sort ?: word->sort;
	lock->type = lock->type ?: word->type;
}

static int by_start(const void *left, const void *right)
{
	return COMPARE((*(const struct hold *const *)left)->from_us,
		       (*(const struct hold *const *)right)->from_us);
}

static void give_holds_to_threads(struct locks *locks)
{
	EACH (word, locks->words) {
		EACH (hold, word->holds) {
			if (hold->thread == NO_THREAD || word->sort == LOCK_JOIN)
				continue;

			struct lock_thread *thread =
				thread_for(locks, word->recording, hold->thread);

			*PUSH(thread->holds) = hold;
		}
	}
	EACH (thread, locks->threads) {
		uint64_t latest_us = 0;

		SORT(thread->holds, by_start);
		EACH (hold, thread->holds) {
			latest_us = MAX(latest_us, (*hold)->to_us);
			*PUSH(thread->held_until) = latest_us;
		}
	}
}

void locks_build(struct locks *locks, const struct profile *profile, lock_region_finder *region_of,
		 void *arg)
{
	struct builder builder = {
		.locks = locks,
		.profile = profile,
		.sorts = allocate(profile->stacks.count, 1),
		.namer = { .profile = profile,
			   .region_of = region_of,
			   .arg = arg,
			   .pool = &locks->pool },
	};

	*locks = (struct locks){ .profile = profile,
				 .waits = profile->history.waits.at,
				 .wait_count = profile->history.waits.count };
	if (profile->kind.is_backtrace) {
		still_waits_make(locks);
		locks->waits = locks->made_waits.at;
		locks->wait_count = locks->made_waits.count;
	}
	locks->word_of = allocate(locks->wait_count, sizeof(*locks->word_of));
	number_files(locks);
	list_threads(locks);
	list_words(&builder);
	EACH (word, locks->words) {
		if (!word->is_lock)
			continue;
		find_lock(&builder, word);
		holds_derive(locks, word);
	}
	give_holds_to_threads(locks);
	free(builder.sorts);
	map_deinit(&builder.word_index);
	map_deinit(&builder.lock_index);
	lock_namer_deinit(&builder.namer);
}

void locks_deinit(struct locks *locks)
{
	EACH (word, locks->words) {
		RELEASE(word->waits);
		RELEASE(word->sightings);
		RELEASE(word->holds);
	}
	EACH (thread, locks->threads) {
		RELEASE(thread->waits);
		RELEASE(thread->moments);
		RELEASE(thread->holds);
		RELEASE(thread->held_until);
	}
	RELEASE(locks->list);
	RELEASE(locks->words);
	RELEASE(locks->threads);
	RELEASE(locks->made_waits);
	RELEASE(locks->traces);
	free(locks->word_of);
	free(locks->file_of);
	map_deinit(&locks->thread_index);
	pool_deinit(&locks->pool);
}
