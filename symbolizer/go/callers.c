/* The switches are those of the runtime's asm_*.s. */
#include "go/callers.h"

#include <string.h>

#include "shared/go_stacks.h"

#define X86_RBX 3
/* The most that the runtime lowers sp by, to align it and to pass arguments to C. */
#define MOST_FOR_C(word) (8 * (word) + 16)

struct step {
	struct go_walk *walk;
	const struct go_callee *callee;
	const struct go_frame *frame;
	struct go_caller *caller;
	uint64_t word;
	uint64_t link; /* What the last step has left in the walk. */
};

/* 0 if it was not recorded. */
static uint64_t word_at(const struct step *step, uint64_t address)
{
	uint64_t value;

	return step->walk->read_word(step->walk->arg, address, &value) ? value : 0;
}

static uint64_t register_value(const struct step *step, unsigned number)
{
	uint64_t value;

	return step->walk->read_register(step->walk->arg, number, &value) ? value : 0;
}

static uint64_t header_address(const struct step *step, enum go_parked_word which)
{
	return (step->word == 4 ? 1ull << 32 : 0) - GO_PARKED_SPACE + which * step->word;
}

static void read_header(const struct step *step)
{
	struct go_walk *walk = step->walk;

	walk->parked_kind = word_at(step, header_address(step, GO_PARKED_KIND));
	if (walk->parked_kind == GO_PARKED_SYSTEM) {
		walk->side = GO_SIDE_GOROUTINE;
		walk->system_sp = header_address(step, GO_PARKED_WORDS);
		return;
	}
	walk->side = walk->parked_kind ? GO_SIDE_SYSTEM : GO_SIDE_UNKNOWN;
	walk->system_sp = word_at(step, header_address(step, GO_PARKED_BASE));
	walk->parked_pc = word_at(step, header_address(step, GO_PARKED_PC));
	walk->parked_sp = header_address(step, GO_PARKED_WORDS);
}

static enum go_outcome found(const struct step *step, uint64_t pc, uint64_t sp)
{
	step->caller->pc = pc;
	step->caller->sp = sp;
	return pc ? GO_FOUND : GO_NOT_SAVED;
}

static bool is_in_callee(const struct step *step, uint64_t pc)
{
	const struct span function = step->frame->function;

	return pc - step->callee->bias - function.start < function.end - function.start;
}

/* Returns from the callee's frame, which lies at `sp`. */
static enum go_outcome leave_frame(const struct step *step, uint64_t sp)
{
	const struct go_frame *frame = step->frame;
	const uint64_t top = sp + frame->size;

	if (!frame->processor->has_link)
		return found(step, word_at(step, top), top + step->word);

	const bool has_saved = frame->size && !frame->link_is_restored;
	const uint64_t saved = has_saved ? word_at(step, sp + frame->link_at) : 0;

	/* Some leaves in aarch64 assembly use that word for data, and return through the register.
	 */
	if (has_saved &&
	    (saved || !step->callee->interrupted || frame->processor->machine != EM_AARCH64))
		return found(step, saved, top);
	step->caller->needs_callees = true;
	if (!step->callee->interrupted)
		return step->link ? found(step, step->link, top) : GO_CANNOT_TELL;

	const uint64_t link = register_value(step, frame->processor->link);

	/* After a call of its own, the register no longer holds its caller. Functions that switch
	 * stacks make such calls with no frame. */
	if ((has_saved || frame->role >= GO_MCALL) && is_in_callee(step, link))
		return GO_CANNOT_TELL;
	return found(step, link, top);
}

/* The handler has pushed the link register, and put the interrupted pc in its place. */
static enum go_outcome leave_injected(const struct step *step)
{
	const enum go_outcome outcome = leave_frame(step, step->callee->sp);

	step->caller->interrupted = true;
	if (outcome == GO_FOUND && step->frame->processor->has_link) {
		step->caller->link = word_at(step, step->caller->sp);
		step->caller->sp += step->frame->processor->injected_size;
	}
	return outcome;
}

static enum go_outcome resume_goroutine(const struct step *step)
{
	step->walk->side = GO_SIDE_GOROUTINE;
	return found(step, step->walk->parked_pc, step->walk->parked_sp);
}

/* The callee has left its frame on the goroutine's stack. The parked pc then only marks that: it is
 * in a placeholder function, or before Go 1.17 in the callee itself. */
static enum go_outcome leave_parked_frame(const struct step *step)
{
	struct go_walk *walk = step->walk;
	struct go_function marker;

	if (walk->side != GO_SIDE_SYSTEM || walk->parked_kind != GO_PARKED_GOROUTINE)
		return GO_NOT_SAVED;
	if (!is_in_callee(step, walk->parked_pc) &&
	    !(go_function_at(step->frame->table, walk->parked_pc - step->callee->bias, &marker) &&
	      marker.name && strcmp(marker.name, "runtime.systemstack_switch") == 0))
		return GO_CANNOT_TELL;
	walk->side = GO_SIDE_GOROUTINE;
	return leave_frame(step, walk->parked_sp);
}

/* mcall starts the system stack afresh, and its goroutine is then no longer the thread's. */
static enum go_outcome leave_mcall(const struct step *step)
{
	if (step->walk->side == GO_SIDE_SYSTEM || step->callee->calls_indirectly)
		return GO_AT_START;
	return step->walk->side == GO_SIDE_GOROUTINE ? leave_frame(step, step->callee->sp)
						     : GO_NOT_SAVED;
}

/* Its caller has no frame yet. It also serves to preempt that caller, and is then like mcall. */
static enum go_outcome leave_morestack(const struct step *step)
{
	struct go_walk *walk = step->walk;

	if (walk->side == GO_SIDE_GOROUTINE) {
		if (step->frame->processor->has_link && step->callee->interrupted)
			walk->link = register_value(step, step->frame->processor->morestack_link);
		return leave_frame(step, step->callee->sp);
	}
	if (walk->has_rescheduled || walk->parked_kind == GO_PARKED_NOTHING)
		return GO_AT_START;
	if (walk->parked_kind != GO_PARKED_GOROUTINE)
		return GO_NOT_SAVED;
	walk->link = word_at(step, header_address(step, GO_PARKED_LINK));
	return resume_goroutine(step);
}

/* If it is on the system stack already, it jumps to its argument and makes no call. */
static enum go_outcome leave_systemstack(const struct step *step)
{
	const struct go_walk *walk = step->walk;

	if (walk->side == GO_SIDE_GOROUTINE ||
	    (walk->side == GO_SIDE_SYSTEM && step->callee->interrupted &&
	     step->callee->sp != walk->system_sp))
		return leave_frame(step, step->callee->sp);
	return leave_parked_frame(step);
}

/* Whether `sp` can be what the runtime has made of `before` for a call to C. */
static bool is_lowered_from(const struct step *step, uint64_t sp, uint64_t before)
{
	return before && before - sp <= MOST_FOR_C(step->word);
}

/* If it is on the system stack already, it saves sp in a word that otherwise holds no address. */
static enum go_outcome leave_call_to_c(const struct step *step)
{
	const uint64_t sp = step->callee->sp;

	if (step->walk->side == GO_SIDE_GOROUTINE)
		return leave_frame(step, sp);
	if (!step->callee->calls_indirectly)
		return is_lowered_from(step, sp, step->walk->system_sp) ? leave_parked_frame(step)
									: GO_CANNOT_TELL;

	const uint64_t saved = word_at(step, sp + step->frame->slot);

	return is_lowered_from(step, sp, saved) ? leave_frame(step, saved)
						: leave_parked_frame(step);
}

/* It has a frame on each stack. The goroutine's leads to where that goroutine was parked, and the
 * system stack's to the caller in C. The latter also keeps the base of the outer calls to C. */
static enum go_outcome leave_call_from_c(const struct step *step)
{
	struct go_walk *walk = step->walk;
	uint64_t sp = step->callee->sp;

	if (walk->side == GO_SIDE_UNKNOWN)
		return GO_NOT_SAVED;
	if (walk->side == GO_SIDE_GOROUTINE) {
		leave_frame(step, sp);
		walk->parked_kind = GO_PARKED_GOROUTINE;
		walk->parked_pc = step->caller->pc;
		walk->parked_sp = step->caller->sp;
		walk->side = GO_SIDE_SYSTEM;
		sp = walk->system_sp;
	}
	if (sp == walk->system_sp)
		walk->system_sp = word_at(step, sp + step->frame->slot);
	return leave_frame(step, sp);
}

static enum go_outcome leave_aligned_call(const struct step *step)
{
	const uint64_t saved = register_value(step, X86_RBX);

	return !step->callee->interrupted && is_lowered_from(step, step->callee->sp, saved)
		       ? leave_frame(step, saved)
		       : GO_CANNOT_TELL;
}

static enum go_outcome leave_call_to_vdso(const struct step *step)
{
	const struct go_walk *walk = step->walk;
	const uint64_t sp = step->callee->sp;

	if (walk->side == GO_SIDE_GOROUTINE)
		return leave_frame(step, sp);
	if (walk->parked_kind == GO_PARKED_FOR_VDSO)
		return resume_goroutine(step);

	const uint64_t saved = register_value(step, step->frame->processor->vdso_sp);

	if (is_lowered_from(step, sp, saved))
		return leave_frame(step, saved);
	return walk->side == GO_SIDE_SYSTEM && step->callee->interrupted ? leave_frame(step, sp)
									 : GO_NOT_SAVED;
}

enum go_outcome go_find_caller(struct go_walk *walk, const struct go_callee *callee,
			       struct go_caller *caller)
{
	const enum go_role role = callee->frame->role;
	const struct step step = {
		walk,      callee, callee->frame, caller, callee->frame->table->file->word_size,
		walk->link
	};

	*caller = (struct go_caller){ .needs_callees = role >= GO_MCALL };
	walk->link = 0;
	walk->has_rescheduled |= role == GO_SCHEDULER;
	if (role >= GO_MCALL && walk->side == GO_SIDE_UNREAD)
		read_header(&step);
	switch (role) {
	case GO_PLAIN:
	case GO_SCHEDULER:
		return leave_frame(&step, callee->sp);
	case GO_OUTERMOST:
		return GO_AT_START;
	case GO_INJECTED:
		return leave_injected(&step);
	case GO_ALIGNED_CALL:
		return leave_aligned_call(&step);
	case GO_MCALL:
		return leave_mcall(&step);
	case GO_MORESTACK:
		return leave_morestack(&step);
	case GO_SYSTEMSTACK:
		return leave_systemstack(&step);
	case GO_CALL_TO_C:
		return leave_call_to_c(&step);
	case GO_CALL_FROM_C:
		return leave_call_from_c(&step);
	case GO_CALL_TO_VDSO:
		return leave_call_to_vdso(&step);
	default:
		return GO_CANNOT_TELL;
	}
}
