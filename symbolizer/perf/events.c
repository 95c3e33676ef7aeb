#include "perf/events.h"

#include <inttypes.h>
#include <string.h>

#define SMALLEST_ATTRIBUTE 64
#define MODIFIERS "ukhpPGHSDIWebRX"
#define MOST_LISTED 12
#define SECOND 1000000000

enum {
	TYPE_HARDWARE,
	TYPE_SOFTWARE,
	TYPE_TRACEPOINT,
	TYPE_CACHE,
	TYPE_RAW
};
enum {
	SOFTWARE_CPU_CLOCK,
	SOFTWARE_TASK_CLOCK,
	SOFTWARE_DUMMY = 9
};
enum {
	FLAG_INHERIT = 1,
	FLAG_NO_USER = 4,
	FLAG_NO_KERNEL = 5,
	FLAG_FREQUENCY = 10,
	FLAG_TRAILERS = 18
};

void perf_events_deinit(struct perf_events *events)
{
	RELEASE(events->list);
	map_deinit(&events->ids);
}

static bool is_clock(const struct perf_event *event)
{
	return event->type == TYPE_SOFTWARE && event->config <= SOFTWARE_TASK_CLOCK;
}

/* Null unless it is one of the kernel's generic events. */
static const char *generic_name(const struct perf_event *event)
{
	static const char *const names[][10] = {
		[TYPE_HARDWARE] = { "cycles", "instructions", "cache-references", "cache-misses",
				    "branches", "branch-misses", "bus-cycles",
				    "stalled-cycles-frontend", "stalled-cycles-backend",
				    "ref-cycles" },
		[TYPE_SOFTWARE] = { "cpu-clock", "task-clock", "page-faults", "context-switches",
				    "cpu-migrations", "minor-faults", "major-faults",
				    "alignment-faults", "emulation-faults", "dummy" },
	};
	/* The upper half names the PMU, where there are several. */
	const uint32_t number = (uint32_t)event->config;

	return event->type < COUNT_OF(names) && number < COUNT_OF(*names)
		       ? names[event->type][number]
		       : NULL;
}

/* For a file that has lost its list of names. */
static const char *name_by_numbers(const struct perf_event *event, struct pool *pool)
{
	const char *name = generic_name(event);

	if (!name && event->type == TYPE_RAW)
		name = pool_format(pool, "r%" PRIx64, event->config);
	else if (!name && event->type == TYPE_TRACEPOINT)
		name = pool_format(pool, "tracepoint-%" PRIu64, event->config);
	else if (!name)
		name = pool_format(pool, "event-%" PRIu32 "-%" PRIx64, event->type, event->config);
	return pool_format(pool, "%s%s", name,
			   event->excludes_kernel ? ":u"
			   : event->excludes_user ? ":k"
						  : "");
}

/* An older kernel's attribute is shorter, and what it lacks is zero. */
static uint64_t field_at(struct bytes bytes, size_t offset, size_t size)
{
	struct cursor in = { .bytes = bytes };

	cursor_bytes(&in, offset);
	return cursor_unsigned(&in, size);
}

bool perf_events_add(struct perf_events *events, struct bytes attribute, struct bytes ids)
{
	if (attribute.size < SMALLEST_ATTRIBUTE || events->list.count == PERF_MAX_EVENTS ||
	    events->ids.count + ids.size / 8 > PERF_MAX_IDS)
		return false;

	const uint64_t flags = field_at(attribute, 40, 8);
	struct perf_event *event = PUSH(events->list);

	*event = (struct perf_event){ .type = (uint32_t)field_at(attribute, 0, 4),
				      .config = field_at(attribute, 8, 8),
				      .period = field_at(attribute, 16, 8),
				      .fields = field_at(attribute, 24, 8),
				      .read_format = field_at(attribute, 32, 8),
				      .branch_format = field_at(attribute, 72, 8),
				      .register_mask = field_at(attribute, 80, 8),
				      .stack_size = field_at(attribute, 88, 4),
				      .is_inherited = flags >> FLAG_INHERIT & 1,
				      .excludes_kernel = flags >> FLAG_NO_KERNEL & 1,
				      .excludes_user = flags >> FLAG_NO_USER & 1,
				      .has_trailers = flags >> FLAG_TRAILERS & 1 };
	for (size_t i = 1; i < COUNT_OF(event->register_places); i++)
		event->register_places[i] =
			event->register_places[i - 1] + (event->register_mask >> (i - 1) & 1);
	/* The kernel turns a clock's frequency into a fixed period. */
	if (flags >> FLAG_FREQUENCY & 1)
		event->period = is_clock(event) && event->period ? SECOND / event->period : 1;
	event->first_period = event->period;
	event->name = name_by_numbers(event, events->pool);
	for (size_t at = 0; at + 8 <= ids.size; at += 8)
		map_slot(&events->ids, field_at(ids, at, 8), 0)->number = events->list.count - 1;
	return true;
}

struct perf_event *perf_event_with_id(const struct perf_events *events, uint64_t id)
{
	const union map_value *index = map_find(&events->ids, id, 0);

	return index ? &events->list.at[index->number] : NULL;
}

static size_t size_of_fields(uint64_t fields)
{
	return 8 * (size_t)__builtin_popcountll(fields);
}

/* perf lays out all events so that their ids are at one place. */
struct perf_event *perf_event_of(const struct perf_events *events, const struct perf_record *record)
{
	struct perf_event *first = events->list.at;
	const bool is_sample = record->type == PERF_SAMPLE;

	if (events->list.count <= 1 || !(first->fields & (PERF_HAS_ID | PERF_HAS_IDENTIFIER)) ||
	    !(is_sample || first->has_trailers))
		return first;

	const uint64_t between =
		first->fields & PERF_HAS_IDENTIFIER ? 0
		: is_sample ? PERF_HAS_IP | PERF_HAS_TID | PERF_HAS_TIME | PERF_HAS_ADDRESS
			    : PERF_HAS_STREAM_ID | PERF_HAS_CPU;
	const size_t skipped = size_of_fields(first->fields & between);

	if (skipped + 8 > record->body.size)
		return NULL;

	const uint64_t id =
		field_at(record->body, is_sample ? skipped : record->body.size - skipped - 8, 8);

	/* The records that perf makes up from /proc have no id. */
	return id ? perf_event_with_id(events, id) : first;
}

void perf_event_count(struct perf_event *event, uint64_t period)
{
	if (!event->samples++)
		event->first_period = period;
	event->has_several_periods |= period != event->first_period;
}

uint64_t perf_event_period_us(const struct perf_event *event)
{
	const uint64_t period = (event->first_period + 500) / 1000;

	return is_clock(event) && !event->has_several_periods && period <= UINT32_MAX ? period : 0;
}

static bool is_dummy(const struct perf_event *event)
{
	return event->type == TYPE_SOFTWARE && event->config == SOFTWARE_DUMMY;
}

/* Names look like cycles:u, cycles/period=9/u, cpu_core/cycles:u/ or sched:sched_switch. */
static const char *name_as_typed(const struct perf_event *event, struct pool *pool)
{
	const char *name = event->name, *slash = strchr(name, '/');
	size_t length = strcspn(name, "/");

	if (slash) {
		const size_t inner = strcspn(slash + 1, "/,=");

		if (inner && slash[1 + inner] == '=' && !generic_name(event) &&
		    event->type != TYPE_TRACEPOINT)
			return name;
		if (inner && slash[1 + inner] != '=') {
			name = slash + 1;
			length = inner;
		}
	}

	const char *colon = memrchr(name, ':', length);

	if (colon && colon > name && colon + 1 + strspn(colon + 1, MODIFIERS) >= name + length &&
	    (event->type != TYPE_TRACEPOINT || memchr(name, ':', (size_t)(colon - name))))
		length = (size_t)(colon - name);
	return length ? pool_intern_bytes(pool, name, length) : event->name;
}

const char *perf_event_plain_name(const struct perf_event *event, struct pool *pool)
{
	const char *generic = generic_name(event);

	return pool_intern(pool, generic ? generic : name_as_typed(event, pool));
}

static bool has_plain_name(const struct perf_event *event, const char *name, struct pool *pool)
{
	return strcmp(perf_event_plain_name(event, pool), name) == 0 ||
	       strcmp(name_as_typed(event, pool), name) == 0;
}

/* Whether it counts what the chosen events count, on cores that none of them covers. */
static bool is_on_other_cores(const struct perf_events *events, const struct perf_event *event)
{
	const size_t pmu = strcspn(event->name, "/");

	EACH (other, events->list)
		if (other->is_chosen && (!event->name[pmu] || !strchr(other->name, '/') ||
					 strncmp(other->name, event->name, pmu + 1) == 0 ||
					 other->excludes_kernel != event->excludes_kernel ||
					 other->excludes_user != event->excludes_user ||
					 is_clock(other) || is_clock(event)))
			return false;
	return true;
}

/* The first that fits and has samples, or else the first that fits. */
static struct perf_event *find(struct perf_events *events, const char *name, bool by_plain_name)
{
	struct perf_event *found = NULL;

	EACH (event, events->list) {
		const bool fits = !name           ? event->samples || !is_dummy(event)
				  : by_plain_name ? has_plain_name(event, name, events->pool)
						  : strcmp(event->name, name) == 0;

		if (fits && (!found || (event->samples && !found->samples)))
			found = event;
	}
	return found;
}

const struct perf_event *perf_events_choose(struct perf_events *events, const char *wanted,
					    struct error *err)
{
	struct perf_event *exact = find(events, wanted, false);
	struct perf_event *found = exact || !wanted ? exact : find(events, wanted, true);

	if (!found && wanted && *perf_events_list(events, false))
		fail(err, "it has no event '%s'. It has %s", wanted,
		     perf_events_list(events, false));
	else if (!found)
		fail(err, "it has no event that takes samples");
	if (!found)
		return NULL;
	found->is_chosen = true;
	EACH (event, events->list)
		if (!exact && !event->is_chosen && has_plain_name(event, wanted, events->pool))
			event->is_chosen = is_on_other_cores(events, event);
	return found;
}

const char *perf_events_list(const struct perf_events *events, bool chosen)
{
	const char *text = "";
	size_t count = 0;

	EACH (event, events->list)
		if (event->is_chosen == chosen && (event->samples || !is_dummy(event)) &&
		    count++ < MOST_LISTED)
			text = pool_format(events->pool, "%s%s%s (%" PRIu64 " sample%s)", text,
					   *text ? ", " : "", event->name, event->samples,
					   event->samples == 1 ? "" : "s");
	return count > MOST_LISTED
		       ? pool_format(events->pool, "%s and %zu more", text, count - MOST_LISTED)
		       : text;
}
