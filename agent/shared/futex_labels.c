#include "shared/futex_labels.h"

#include <elf.h>

#define LOWEST_ADDRESS 4096
/* libc's frames lie within this many bytes above sp. */
#define NEAR_SP 512
/* The results with which x86-64's kernel marks a call that it will restart. */
#define RESTART_FIRST 512
#define RESTART_LAST 516

const char *const futex_label_keys[FUTEX_LABELS] = { "futex", "futex-type", "futex-flags",
						     "futex-owner" };

void futex_labels_put(struct journal_label out[FUTEX_LABELS], const uint32_t keys[FUTEX_LABELS],
		      const struct futex_labels *labels)
{
	const uint64_t values[] = { labels->address, labels->type, labels->flags, labels->owner };

	for (size_t i = 0; i < FUTEX_LABELS; i++)
		out[i] = (struct journal_label){ .key = keys[i], .value = values[i] };
}

bool futex_is_restart(unsigned machine, uint64_t number)
{
	return number == (machine == EM_X86_64 ? 219 : machine == EM_AARCH64 ? 128 : 0);
}

/* ARM and aarch64 put the first argument back for a restart. Otherwise it is a small result. */
bool futex_call_in(unsigned machine, const struct snapshot *snapshot, struct futex_call *call)
{
	static const uint8_t x86_registers[FUTEX_ARGUMENTS] = { 5, 4, 1, 10 };
	const uint64_t number = snapshot->system_call - 1,
		       error = -(uint64_t)snapshot->registers[0];
	uint64_t arguments[FUTEX_ARGUMENTS];

	call->sp = snapshot->sp;
	call->is_certain = futex_is_call(machine, number);
	if (!snapshot->system_call || !(call->is_certain || futex_is_restart(machine, number)))
		return false;
	if (machine == EM_X86_64 ? error < RESTART_FIRST || error > RESTART_LAST
				 : (machine == EM_ARM ? (uint32_t)error : error) < LOWEST_ADDRESS)
		return false;
	for (unsigned i = 0; i < FUTEX_ARGUMENTS; i++)
		arguments[i] = snapshot->registers[machine == EM_X86_64 ? x86_registers[i] : i];
	return futex_wait_of(arguments, &call->wait) && call->wait.address >= LOWEST_ADDRESS;
}

struct futex_labels futex_labels_read(const struct futex_call *call, struct process_view *view)
{
	const struct futex_wait *wait = &call->wait;
	struct futex_labels labels = { .address = wait->address,
				       .flags = wait->is_timed ? FUTEX_IS_TIMED : 0 };
	uint32_t owner;

	if (!futex_may_have_owner(wait)) {
		labels.flags |= FUTEX_IS_OWN_ZERO;
		return call->is_certain && !wait->value && wait->address - call->sp < NEAR_SP
			       ? labels
			       : (struct futex_labels){ 0 };
	}
	labels.type = futex_read_owner(wait, view, &owner);
	labels.owner = owner;
	/* Nothing but the call's number vouches for a lock that inherits priority. */
	return call->is_certain ||
			       (labels.type != FUTEX_UNKNOWN && labels.type != FUTEX_PRIORITY_MUTEX)
		       ? labels
		       : (struct futex_labels){ 0 };
}

bool futex_labels_are_shared(const struct futex_labels *labels, const struct futex_call *call)
{
	return futex_is_shared(&call->wait) && labels->type != FUTEX_JOIN;
}
