#include "heap/guard.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/log.h"
#include "heap/guard_limits.h"
#include "heap/guard_report.h"
#include "heap/guard_stacks.h"
#include "heap/heap_lock.h"
#include "heap/sampling.h"
#include "heap/settings.h"
#include "heap/worker.h"

/* What libc's malloc promises. */
#define ALIGNMENT (2 * sizeof(void *))
/* How many of a stack's innermost words make its origin. */
#define ORIGIN_WORDS 12

__thread uint32_t guard_countdown __attribute__((tls_model("initial-exec")));

static struct {
	atomic_bool is_watching, is_taking, was_short;
	const ElfW(Phdr) * segments, *segments_end; /* The program's. */
	uintptr_t bias;
} guard;

void guard_open(void)
{
	if (!guard_pool_open(guard_limits_slots())) {
		log_problem("HEAP_GUARD is ignored: there is no memory for its pages");
		return;
	}
	guard.segments = (const void *)getauxval(AT_PHDR);
	guard.segments_end = guard.segments + getauxval(AT_PHNUM);
	for (const ElfW(Phdr) *at = guard.segments; at < guard.segments_end; at++)
		if (at->p_type == PT_PHDR)
			guard.bias = (uintptr_t)guard.segments - at->p_vaddr;
	guard.is_watching = guard.is_taking = true;
}

/* The service thread must see a line before it can be printed. */
static void print_now(void)
{
	worker_take_turn();
	worker_print();
}

void guard_stop_taking(const char *why)
{
	if (!atomic_exchange(&guard.is_taking, false))
		return;
	log_problem("no more blocks are guarded: %s", why);
	print_now();
}

void guard_end(void)
{
	guard.is_watching = guard.is_taking = false;
}

bool guard_is_watching(void)
{
	return guard.is_watching;
}

/* Otherwise all children would guard the same allocations. */
void guard_after_fork(void)
{
	guard_countdown = this_thread.random = 0;
}

bool guard_is_due(void)
{
	if (!guard_is_open() || this_thread.inside)
		return false;
	if (!guard_countdown)
		guard_countdown = sampling_count(settings.guard_interval);
	if (--guard_countdown)
		return false;
	guard_countdown = sampling_count(settings.guard_interval);
	return guard.is_taking;
}

static bool enter(void)
{
	if (!guard.is_watching || heap_lock_take() != HEAP_LOCK_TAKEN)
		return false;
	if (guard.is_watching && !worker_is_stuck())
		return true;
	heap_lock_release();
	return false;
}

static void leave(void)
{
	heap_lock_release();
	worker_print();
}

/* As libc does when it finds such an error. The program's handler of SIGABRT may allocate. */
static _Noreturn void report_and_abort(const struct guard_finding *finding)
{
	guard_report(finding);
	guard_end();
	leave();
	/* The program has ended well, and its output should not be lost. */
	if (finding->way == ACCESS_FOUND_AT_EXIT)
		fflush(stdout);
	abort();
}

static const struct captured_stack *capture(const struct call *call, struct captured_stack *stack)
{
	return stack_capture_take(call, stack_capture_top(call), stack) ? stack : NULL;
}

static uint32_t origin_of(const struct captured_stack *stack)
{
	uint32_t hash = 0;

	for (size_t i = 0; stack && i < stack->unwound && i < ORIGIN_WORDS; i++)
		hash = (hash + stack->words[i].value) * 0x9e3779b1u;
	return hash >> 16;
}

/* With N at 1, silence would suggest that every block was checked. */
static void explain_shortage(void)
{
	if (settings.guard_interval != 1 || atomic_exchange(&guard.was_short, true))
		return;
	log_problem(
		"some blocks are not guarded, for want of slots. HEAP_GUARD_SLOTS sets how many "
		"there are");
	print_now();
}

static uintptr_t place_block(const struct call *call, size_t size, size_t alignment)
{
	const bool at_end = settings.guard_side == GUARD_EITHER ? sampling_random() & 1
								: settings.guard_side == GUARD_END;
	struct captured_stack room;
	const struct captured_stack *stack = capture(call, &room);
	struct place *place = guard_pool_take(size, alignment, at_end, origin_of(stack));

	if (!place)
		return 0;
	guard_stacks_keep(place, PLACE_FREE, NULL);
	guard_stacks_keep(place, PLACE_ALLOCATION, stack);
	return place->block;
}

uintptr_t guard_allocate(const struct call *call, size_t size, size_t alignment)
{
	uintptr_t block = 0;

	if (guard_pool_has_room(size, alignment)) {
		if (!enter())
			return 0;
		block = place_block(call, size, alignment > ALIGNMENT ? alignment : ALIGNMENT);
		leave();
	}
	/* Large blocks have few slots, whatever the setting. */
	if (!block && size <= SYS_PAGE && alignment <= SYS_PAGE)
		explain_shortage();
	return block;
}

static enum invalid_access side_of(const struct place *place, uintptr_t address)
{
	return address < place->block ? INVALID_UNDERFLOW : INVALID_OVERFLOW;
}

/* Returns only if the address is that of a live block with its padding whole. */
static struct place *check(const struct call *call, uintptr_t address)
{
	struct place *place = guard_pool_place_of(address);
	struct guard_finding finding = { INVALID_DOUBLE_FREE, ACCESS_BY_CALL, address,
					 .place = place };
	struct captured_stack room;

	if (place->block != address) {
		finding.kind = INVALID_FREE;
		finding.place = guard_pool_blame(address);
	} else if (place->state == PLACE_LIVE) {
		finding.address = guard_pool_find_damage(place);
		if (!finding.address)
			return place;
		finding.kind = side_of(place, finding.address);
		finding.way = ACCESS_FOUND_AT_FREE;
	}
	finding.stack = capture(call, &room);
	report_and_abort(&finding);
}

static void check_at_exit(const struct call *call)
{
	struct captured_stack room;

	for (struct place *place = NULL; (place = guard_pool_next(place));) {
		const uintptr_t damage =
			place->state == PLACE_LIVE ? guard_pool_find_damage(place) : 0;

		if (damage)
			report_and_abort(&(struct guard_finding){
				side_of(place, damage), ACCESS_FOUND_AT_EXIT, damage, place,
				.stack = capture(call, &room) });
	}
}

void guard_free(const struct call *call, uintptr_t address)
{
	struct captured_stack room;

	if (!enter())
		return;
	if (address == (uintptr_t)guard_exit_token()) {
		check_at_exit(call);
	} else {
		struct place *place = check(call, address);

		guard_stacks_keep(place, PLACE_FREE, capture(call, &room));
		guard_pool_give_back(place);
	}
	leave();
}

void guard_check(const struct call *call, uintptr_t address)
{
	if (enter()) {
		check(call, address);
		leave();
	}
}

size_t guard_size(uintptr_t address)
{
	const struct place *place = guard_pool_place_of(address);

	return place->state == PLACE_LIVE && place->block == address ? place->size : 0;
}

static bool is_never_a_block(uintptr_t address)
{
	for (const ElfW(Phdr) *at = guard.segments; at < guard.segments_end; at++)
		if (at->p_type == PT_LOAD && address - guard.bias - at->p_vaddr < at->p_memsz)
			return true;
	return address % ALIGNMENT || stack_capture_is_on_first_stack(address);
}

void guard_check_other(const struct call *call, uintptr_t address)
{
	struct captured_stack room;

	if (settings.guard_interval == 1 && address && is_never_a_block(address) && enter())
		report_and_abort(&(struct guard_finding){ INVALID_FREE, ACCESS_BY_CALL, address,
							  .stack = capture(call, &room) });
}

bool guard_take_fault(const siginfo_t *info, const void *context)
{
	const uintptr_t address = (uintptr_t)info->si_addr;

	if (info->si_code <= 0 || !guard_pool_holds(address) || !enter())
		return false;
	/* The program has protected a block of its own, or has jumped into one. */
	if (guard_pool_is_open(address)) {
		leave();
		return false;
	}
	sys_block_signals();

	const struct place *place = guard_pool_blame(address);

	guard_report(&(struct guard_finding){ .kind = !place ? INVALID_UNKNOWN
						      : place->state == PLACE_FREED
							      ? INVALID_USE_AFTER_FREE
							      : side_of(place, address),
					      .way = machine_fault_way(context),
					      .address = address,
					      .place = place,
					      .fault = info,
					      .context = context });
	return true;
}
