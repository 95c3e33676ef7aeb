#include "report/lock_summary.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/naming.h"
#include "profile/processes.h"
#include "report/lock_words.h"
#include "shared/outside_records.h"

#define MOST_SITES 3
#define MOST_FOR_A_SITE 3
#define LEAST_SHARE 0.02
/* A holder is said to sleep, or to wait for a lock, if that is this much of its time there. */
#define MOSTLY 0.8

const char *lock_place_text(const struct lock_rows *rows, uint32_t place, bool with_line,
			    struct pool *pool)
{
	const struct report *report = rows->all->report;
	struct frame_walk walk = rows->places.list.at[place].own;
	const char *text = with_line || !walk.frame ? frame_walk_text(&walk, pool)
						    : frame_walk_function(&walk)->brief;

	for (size_t i = 1; walk.frame && i < PLACE_FRAMES; i++) {
		frame_walk_next(&walk);
		if (!walk.frame || frame_walk_is_at_start(&walk))
			break;
		if (!report->view.hidden[walk.frame - report->profile->frames.at])
			text = pool_format(pool, "%s < %s", text,
					   frame_walk_function(&walk)->brief);
	}
	return text;
}

/* If so, what lies between a thread's recorded waits need not be running time. */
static bool may_lack_waits(const struct profile *profile)
{
	EACH (capture, profile->captures)
		if (capture->notes & (OUTSIDE_WAITS_ESTIMATED | OUTSIDE_WAITS_THINNED))
			return true;
	return profile->waits.lost;
}

const char *activity_state_text(const struct lock_rows *rows, const struct activity *activity,
				struct pool *pool)
{
	const struct profile *profile = rows->all->locks.profile;

	if (activity->lock)
		return pool_format(pool, "waiting for %s", lock_text(activity->lock, pool));
	if (activity->is_running)
		return activity->place == NO_PLACE && may_lack_waits(profile) ? "unknown"
									      : "running";
	return profile->kind.is_backtrace ? NULL : wait_kind_name(activity->kind);
}

const char *activity_text(const struct lock_rows *rows, const struct activity *activity,
			  struct pool *pool)
{
	const char *state = activity_state_text(rows, activity, pool);

	if (activity->place == NO_PLACE)
		return may_lack_waits(rows->all->locks.profile)
			       ? "unknown: running, or in waits that have no sample"
			       : "running, at an unknown place: no CPU sample fell in this time";

	const struct function *callee = rows->places.list.at[activity->place].callee;
	const bool has_line = !activity->is_running && activity->kind != WAIT_KIND_CPU;
	const char *place = lock_place_text(rows, activity->place, has_line, pool);

	if (!callee || activity->lock)
		return pool_format(pool, "%s%sin %s", state ?: "", state ? " " : "", place);
	return state ? pool_format(pool, "%s (%s) in %s", state, callee->brief, place)
		     : pool_format(pool, "calling %s in %s", callee->brief, place);
}

/* What the holders of one name do in one function. */
struct cause {
	const char *holder, *function; /* From the pool. The second is null if it is not known. */
	const struct holder_tally *example;
	bool is_of_several;
	double us, asleep_us, locked_us;
	const struct lock *lock;
};

typedef VECTOR(struct cause) cause_list;

static const char *function_of(const struct lock_rows *rows, uint32_t place)
{
	const struct frame_walk *own = place == NO_PLACE ? NULL : &rows->places.list.at[place].own;

	return own && own->frame && function_naming(frame_walk_function(own)) != NAMING_MARKER
		       ? frame_walk_function(own)->brief
		       : NULL;
}

/* A thread that has not named itself has its process's name, which tells nothing. */
static const char *own_name(const struct profile *profile, const struct lock *lock,
			    const struct hold *who, struct pool *pool)
{
	const char *name = profile->threads.at[who->thread].name;
	const char *process = profile->recordings.at[lock->recording].name;

	return pool_intern(pool, process && strcmp(name, process) == 0 ? "" : name);
}

static int by_time(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return COMPARE(b->us, a->us) ?: strcmp(a->holder, b->holder);
}

static cause_list list_causes(const struct lock_rows *rows, const struct lock *lock,
			      holder_list holders, struct pool *pool)
{
	cause_list causes = { 0 };
	struct map index = { 0 };

	EACH (holder, holders) {
		EACH (activity, holder->activities) {
			const char *name = own_name(rows->places.profile, lock, &holder->who, pool);
			const char *function = function_of(rows, activity->place);
			union map_value *slot =
				map_slot(&index, (uintptr_t)name, (uintptr_t)function);

			if (!slot->number || !causes.at) {
				*PUSH(causes) = (struct cause){ name, function, .example = holder };
				slot->number = causes.count;
			}

			struct cause *cause = &causes.at[slot->number - 1];

			cause->is_of_several |= cause->example != holder;
			cause->us += activity->us;
			cause->asleep_us += activity->kind == WAIT_KIND_SLEEP ? activity->us : 0;
			cause->lock = cause->lock ?: activity->lock;
			cause->locked_us +=
				cause->lock && cause->lock == activity->lock ? activity->us : 0;
		}
	}
	SORT(causes, by_time);
	map_deinit(&index);
	return causes;
}

/* The function in which the holder has itself waited for this lock, if it is always the same. */
static const char *where_it_locks(struct lock_rows *rows, const struct lock *lock,
				  const struct hold *who)
{
	const struct locks *locks = &rows->all->locks;
	const struct lock_thread *thread = locks_thread(locks, lock->recording, who->tid);
	const char *found = NULL;

	for (size_t i = 0; thread && i < thread->waits.count; i++) {
		const struct wait *wait = &locks->waits[thread->waits.at[i]];

		if (locks_lock_of(locks, wait) != lock)
			continue;

		const char *function =
			function_of(rows, places_find(&rows->places, wait->stack, true));

		if (found && function != found)
			return NULL;
		found = function;
	}
	return found;
}

static const char *cause_text(struct lock_rows *rows, const struct lock *lock,
			      const struct cause *cause, struct pool *pool)
{
	const struct hold *who = &cause->example->who;
	const char *holder = *cause->holder ? cause->holder
			     : cause->is_of_several
				     ? "another thread"
				     : pool_format(pool, "thread %" PRIu64, who->tid);

	if (!cause->function) {
		const char *function =
			cause->is_of_several ? NULL : where_it_locks(rows, lock, who);

		return function ? pool_format(pool, "%s, which locks it in %s, holds it", holder,
					      function)
				: pool_format(pool, "%s holds it", holder);
	}
	if (cause->locked_us >= MOSTLY * cause->us)
		return pool_format(pool, "%s waits for %s in %s", holder, cause->lock->name.text,
				   cause->function);
	return pool_format(pool, "%s %s in %s", holder,
			   cause->asleep_us >= MOSTLY * cause->us ? "sleeps" : "is",
			   cause->function);
}

static void add_sentences(string_list *lines, struct lock_rows *rows, const struct lock_row *row,
			  const struct lock_site *site, struct pool *pool)
{
	const bool is_all = row->sites.count == 1;
	const char *waiter = function_of(rows, site->place) ?: "A thread with no stack";
	holder_list holders =
		is_all ? row->holders
		       : holder_tallies_of(&rows->all->locks, &rows->places, site->total.waits);
	cause_list causes = list_causes(rows, row->lock, holders, pool);

	for (size_t i = 0; i < MIN(causes.count, MOST_FOR_A_SITE) &&
			   causes.at[i].us >= LEAST_SHARE * site->total.us;
	     i++)
		*PUSH(*lines) = pool_format(
			pool, "%s waits for %s while %s%s.", waiter, row->lock->name.text,
			cause_text(rows, row->lock, &causes.at[i], pool),
			rows->places.profile->kind.is_backtrace
				? ""
				: pool_format(pool, " (%.0f%% of that wait)",
					      percent(causes.at[i].us, site->total.us)));
	RELEASE(causes);
	if (!is_all)
		holder_tallies_deinit(&holders);
}

string_list lock_summary(struct lock_rows *rows, const struct lock_row *row, struct pool *pool)
{
	string_list lines = { 0 };

	for (size_t i = 0; i < MIN(row->sites.count, MOST_SITES) &&
			   row->sites.at[i].total.us >= LEAST_SHARE * row->total.us;
	     i++)
		add_sentences(&lines, rows, row, &row->sites.at[i], pool);
	return lines;
}
