#include "heap/stack_capture.h"

#include "heap/code_addresses.h"
#include "heap/libraries.h"
#include "heap/worker.h"

#define WORD sizeof(uintptr_t)
/* Stands for all that alloca took, so that its size makes no new stack. A host that does not go by
 * the frame pointer there finds no word in it. */
#define ALLOCA_GAP 0x10000
#define MOST_SCANS 1024
/* One hop picks a return address and a frame pointer, and a scan begins with two of those. */
#define HEADROOM 4

static struct {
	struct first_stack first;
	struct area words;
	size_t most_words;
} picking;

/* What a frame pointer's register holds in the frame at hand, and where that was read. */
struct pointer {
	uintptr_t value, slot;
	bool picked;
};

struct hop {
	struct picked *picked;
	uintptr_t sp, top; /* `top` is 0 on a stack that is not the thread's own. */
	uintptr_t end;     /* Of such a stack's mapping, plus one, once it has been looked up. */
	uintptr_t shift;   /* From a true address to a picked one. */
	uintptr_t readable_page, code_mask;
	struct pointer fp[2];
	uint32_t place;
};

void stack_capture_init(void)
{
	first_stack_init(&picking.first);
}

bool stack_capture_open(size_t most_words, uintptr_t first_stack_top)
{
	first_stack_refine(&picking.first, first_stack_top);
	picking.most_words = most_words;
	return area_reserve(&picking.words, most_words * sizeof(struct picked_word));
}

static void add(struct picked *picked, uintptr_t address, enum word_kind kind, uintptr_t what)
{
	struct picked_word *at = picked->words + picked->count++;

	/* That a saved register is a frame pointer turns out only further up. */
	for (; at > picked->words && (intptr_t)(at[-1].address - address) > 0; at--)
		*at = at[-1];
	*at = (struct picked_word){ address, kind, (uint32_t)what };
}

static void add_pointer(struct hop *hop, struct pointer *pointer)
{
	if (!pointer->picked)
		add(hop->picked, pointer->slot, WORD_POINTER,
		    pointer->value + hop->shift - pointer->slot);
	pointer->picked = true;
}

/* Any page of any stack may have been protected since the last call. */
static bool is_readable(struct hop *hop, uintptr_t address)
{
	if (page_of(address) != hop->readable_page && !sys_readable(address))
		return false;
	hop->readable_page = page_of(address);
	return true;
}

/* A wrong hop can lead past the end of a coroutine's stack, where a device may be mapped. */
static bool is_in_other_stack(struct hop *hop, uintptr_t address)
{
	if (page_of(address) == hop->readable_page)
		return true;
	if (!hop->end && !regions_end(hop->sp))
		worker_run(regions_refresh);
	if (!hop->end)
		hop->end = regions_end(hop->sp) | 1;
	return address - hop->sp <= STACK_CAPTURE_SCAN_BYTES && address < hop->end - 1;
}

static bool read_slot(struct hop *hop, uintptr_t address, uintptr_t *value)
{
	if (address < hop->sp || address % WORD)
		return false;
	if ((hop->top ? address >= hop->top : !is_in_other_stack(hop, address)) ||
	    !is_readable(hop, address))
		return false;
	*value = *(const uintptr_t *)address;
	return true;
}

/* The place that a frame with this top returns to, or 0 if it holds no return address. */
static uint32_t caller_at(struct hop *hop, const struct frame *frame, uintptr_t top)
{
	uintptr_t pc;

	if (!read_slot(hop, top - frame->lr, &pc))
		return 0;

	uint32_t place = code_addresses_intern_return(pc & hop->code_mask, hop->place);

	return place && code_addresses_get(place)->frame.call_size ? place : 0;
}

static bool hop_once(struct hop *hop)
{
	const struct frame frame = code_addresses_get(hop->place)->frame;
	struct pointer *base = frame.base == FRAME_NO_BASE ? NULL : &hop->fp[frame.base];
	uintptr_t top = hop->sp + frame.size,
		  by_base = base ? base->value + (uintptr_t)frame.above_fp : 0;

	if (!frame.lr)
		return false;

	uint32_t caller = frame.grows && by_base > top ? caller_at(hop, &frame, by_base) : 0;

	if (caller) {
		if (frame.is_measured)
			hop->shift += ALLOCA_GAP - (by_base - top);
		top = by_base;
	} else if (!(caller = caller_at(hop, &frame, top))) {
		return false;
	}
	if (base && top == by_base)
		add_pointer(hop, base);
	add(hop->picked, top - frame.lr + hop->shift, WORD_RETURN, caller);
	for (int i = 0; i < 2; i++) {
		struct pointer saved = { .slot = top - frame.fp[i] + hop->shift };

		if (frame.fp[i] && read_slot(hop, top - frame.fp[i], &saved.value))
			hop->fp[i] = saved;
	}
	hop->sp = top;
	hop->place = caller;
	return true;
}

bool stack_capture_is_spent(const struct picked *picked)
{
	return picked->stuck && code_addresses_get(picked->stuck)->scans >= MOST_SCANS;
}

static bool is_full(struct picked *picked)
{
	if (picked->count + HEADROOM > picking.most_words)
		picked->flags |= SAMPLE_CUT_WORDS;
	return picked->flags & SAMPLE_CUT_WORDS;
}

/* Keeps what a CPU sample would. */
static void scan(struct hop *hop)
{
	struct picked *picked = hop->picked;
	uintptr_t span = hop->top - hop->sp;
	uintptr_t end =
		hop->sp + (span < STACK_CAPTURE_SCAN_BYTES ? span : STACK_CAPTURE_SCAN_BYTES);

	picked->stuck = hop->place;
	for (int i = 0; i < 2; i++)
		if (hop->fp[i].value - hop->sp < span)
			add_pointer(hop, &hop->fp[i]);
	picked->hopped = picked->count;

	uint32_t (*find)(uintptr_t) =
		stack_capture_is_spent(picked) ? code_addresses_find : code_addresses_intern;

	for (uintptr_t at = hop->sp; at < end && !is_full(picked); at += WORD) {
		if (!is_readable(hop, at)) {
			picked->flags |= SAMPLE_OTHER_STACK;
			return;
		}

		uintptr_t value = *(const uintptr_t *)at;
		uint32_t place;

		if (value - hop->sp <= span)
			add(picked, at + hop->shift, WORD_POINTER, value - at);
		else if ((place = find(value & hop->code_mask)))
			add(picked, at + hop->shift, WORD_CODE, place);
	}
}

bool pick(const struct call *call, struct picked *picked)
{
	struct hop hop = { .picked = picked,
			   .sp = (uintptr_t)(call + 1),
			   .readable_page = page_of((uintptr_t)&call->lr),
			   .code_mask = machine_code_mask(),
			   .fp = { { call->fp[0], (uintptr_t)&call->fp[0], false },
				   { call->fp[1], (uintptr_t)&call->fp[1], false } } };

	libraries_begin_walk();
	hop.top = extent_top(&this_thread.extent, &picking.first, hop.sp);
	hop.place = code_addresses_intern_return(call->lr, 0);
	*picked = (struct picked){ .words = picking.words.at,
				   .sp = hop.sp,
				   .flags = hop.top ? 0 : SAMPLE_OTHER_STACK };
	if (!hop.place)
		return !libraries_find(call->lr);
	add(picked, (uintptr_t)&call->lr, WORD_RETURN, hop.place);
	while (!is_full(picked) && hop_once(&hop))
		;
	picked->hopped = picked->count;
	if (hop.top > hop.sp && !is_full(picked) &&
	    !code_addresses_get(hop.place)->frame.is_outermost)
		scan(&hop);
	return true;
}
