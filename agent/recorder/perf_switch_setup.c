#include "recorder/perf_switch_setup.h"

#include "recorder/family.h"
#include "runtime/strings.h"

#define SWITCH_RING (256u << 10)
/* Each sample takes all the room that its copy could need, so this holds 64 long ones. */
#define MOST_STACK_RING (4u << 20)
#define LEAST_STACK_RING (512u << 10)
/* The rings of stacks take no more than this part of the board's memory. */
#define MEMORY_SHARE 64

/* An earlier kernel does not say whether a thread was preempted, and no call tells that it does. */
static bool tells_preemption(void)
{
	char release[32];
	const char *at = release;

	proc_read(release, sizeof(release), "/proc/sys/kernel/osrelease");

	const uintptr_t major = text_parse(&at, 10);

	at += *at == '.';
	return major > 4 || (major == 4 && text_parse(&at, 10) >= 17);
}

/* Its data has ids of the first pid namespace. Our own event stays open, since the kernel waits for
 * all processors when the last user of a tracepoint goes. */
static void add_wake_ups(struct perf_events *events)
{
	struct perf_event_attr attr = events->switching;
	struct wake_ups found = { 0 };

	if (proc_is_in_container() || !wake_ups_find(&found))
		return;
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = found.id;
	attr.sample_period = 1;
	attr.exclude_kernel = 0;
	attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER;
	attr.sample_regs_user = 1u << family.perf_arguments[0] | 1u << family.perf_arguments[1];
	if (perf_open_event(&attr, 0, -1) < 0)
		return;
	events->switching = attr;
	events->wake_ups = found;
}

void perf_choose_switches(struct perf_events *events)
{
	struct perf_event_attr *records = &events->switching, *stacks = &events->switch_sampling;

	/* With the kernel left out, the event would open and never fire. */
	if (events->sampling.exclude_kernel || !events->sampling.use_clockid || !tells_preemption())
		return;
	*stacks = events->sampling;
	stacks->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	stacks->sample_period = 1;
	*records = perf_dummy_event();
	records->disabled = records->context_switch = records->use_clockid = 1;
	records->clockid = stacks->clockid;
	records->inherit = stacks->inherit;
	events->has_switches = !perf_probe(records, 0, -1) && !perf_probe(stacks, 0, -1);
	if (events->has_switches)
		add_wake_ups(events);
}

void perf_size_switch_rings(const struct perf_events *events, uint32_t sizes[RING_ROLES])
{
	char text[48];

	proc_read(text, sizeof(text), "/proc/meminfo");

	const char *at = text_after(text, "MemTotal:") ?: "";
	uint32_t size = MOST_STACK_RING;

	while (*at == ' ')
		at++;

	const uint64_t share = (text_parse_wide(&at, 10) << 10) / MEMORY_SHARE;

	while (size > LEAST_STACK_RING && (uint64_t)size * events->core_count > share)
		size /= 2;
	sizes[RING_SWITCHES] = SWITCH_RING;
	sizes[RING_SWITCH_STACKS] = size;
}
