/* One walk up a stack, and the steps that it is made of. For this directory alone. */
#pragma once

#include "go/callers.h"
#include "unwind/address_info.h"
#include "unwind/unwind.h"

struct applied_rule {
	const struct frame_rule *rule;
	uint64_t cfa;
	uint64_t slots; /* The value of the rule's `slot_register`, or 0. */
};

/* A return address that has passed the checks, in one version of one address space. */
struct known_caller {
	uint64_t address, space_version;
	struct address_info *info;
	const struct tail_frames *tail_frames;
};

struct known_call {
	const struct address_info *callee;
	struct known_caller caller;
};

#define KNOWN_CALL_BITS 12

struct unwinder {
	struct address_cache cache;
	frame_list frames;                   /* Of the stack that is being unwound. */
	struct address_info *last_info;      /* Where its walk has ended, or null. */
	VECTOR(struct applied_rule) applied; /* Since its last interrupted frame. */
	/* The latest checked calls, by a hash of the callee and the return address. */
	struct known_call calls[1 << KNOWN_CALL_BITS];
	/* The same for recorded lists. Their addresses may lack the Thumb bit. */
	struct known_call recorded_calls[1 << KNOWN_CALL_BITS];
};

/* The one place in such a table where the call may be. */
static inline struct known_call *known_call_in(struct known_call *table,
					       const struct address_info *callee, uint64_t address)
{
	const uint64_t hash = (address + ((uint64_t)callee->id << 24)) * 0x9e3779b97f4a7c15u;

	return &table[hash >> (64 - KNOWN_CALL_BITS)];
}

static inline bool is_known_call(const struct known_call *known, const struct address_space *space,
				 const struct address_info *callee, uint64_t address)
{
	return known->callee == callee && known->caller.address == address &&
	       known->caller.space_version == space->version;
}

/* The frames from `depth` on stand only if the stack turns out whole. */
struct unproven_frames {
	size_t depth;           /* 0 if there are none. */
	bool needs_direct_call; /* The first must also have been called directly. */
};

/* Few of a caller's registers are ever needed, so they are not restored at each step. They are
 * worked out on demand, from the last interrupted frame's registers and the rules applied since. */
struct walk {
	struct unwinder *unwinder;
	const struct address_space *space;
	const struct arch *arch;
	struct stack_memory *memory;
	uint32_t vector_bytes;
	bool lacks_vector_length; /* A rule could not be applied without it. */
	bool is_cut, has_all_of_stack, is_not_by_return; /* As in struct thread_state. */
	struct unproven_frames unproven;
	bool has_gone_down; /* It has left an alternate signal stack for one that lies below. */
	bool ran_out; /* The present step has needed something from beyond the memory's end. */
	const struct registers *interrupted;
	struct registers *from_signal; /* Room for those that a signal frame holds. */
	struct go_walk go;
	/* The frame whose caller is being sought. */
	struct address_key key;
	struct address_info *info;
	uint64_t sp;
	bool sp_is_lower_bound;
	struct known_caller caller; /* The last one that walk_find_caller() has found. */
	/* The scratch registers that inner frames have taken their return addresses from. */
	uint32_t spent;
};

/* A thread to be unwound. */
struct walk_task {
	struct unwinder *unwinder;
	const struct address_space *space;
	const struct arch *arch;
	const struct thread_state *thread;
};

/* What one walk takes the thread's state to be, and how far it may go. */
struct walk_plan {
	struct address_key key;
	struct address_info *info; /* Saves looking up `key`, as long as that is `info_key`. */
	struct address_key info_key;
	uint32_t vector_bytes;
	const struct frame_rule *first_rule; /* Takes the place of the methods, or is null. */
	/* The return address of the frame at this depth is lost, and is taken to be this one. */
	size_t assumed_depth;
	uint64_t assumed_return;
	size_t depth;       /* The most frames, or 0 for no limit but UNWIND_MAX_DEPTH. */
	enum ending ending; /* Of a stack that gets to `depth`. */
};

struct walk_result {
	enum ending ending;
	size_t reused;
	bool lacks_vector_length;
};

/* Leaves the stack in the unwinder's `frames`. `previous` may be null, and is not replaced. */
struct walk_result walk_thread(const struct walk_task *task, const struct walk_plan *plan,
			       struct previous_stack *previous);

/* Whether the frame at `index` exists, and is at a direct call. An indirect call may lead to any
 * function, so it says nothing for the frame before it. */
bool frames_call_directly(frame_list frames, size_t index);

static inline struct address_info *info_at(const struct walk *walk, struct address_key key)
{
	return address_info_at(&walk->unwinder->cache, walk->space, walk->arch, key);
}

static inline struct address_key key_of_return(const struct arch *arch, uint64_t address)
{
	return (struct address_key){ code_address(arch, address), mode_of(arch, address), false,
				     FLAGS_UNKNOWN };
}

static inline struct unwound_frame *add_frame(struct unwinder *unwinder, struct address_info *info,
					      struct address_key key)
{
	struct unwound_frame *frame = PUSH(unwinder->frames);

	frame->pc = info ? info->pc : key.pc;
	frame->region = info ? info->region : NULL;
	frame->address_id = info ? info->id : NO_ADDRESS_ID;
	frame->is_return = !key.interrupted && !(info && info->sigreturn);
	frame->is_signal_frame = info && info->sigreturn;
	frame->thumb = key.mode == MODE_THUMB;
	return frame;
}

/* Counts back from the frame whose caller is being sought, which is 0. */
static inline struct unwound_frame *recent_frame(const struct walk *walk, size_t back)
{
	return &walk->unwinder->frames.at[walk->unwinder->frames.count - 1 - back];
}

static inline bool read_word(struct walk *walk, uint64_t address, uint64_t *value)
{
	for (size_t back = 0;
	     back < walk->unwinder->frames.count && address < recent_frame(walk, back)->sp; back++)
		recent_frame(walk, back)->needs_callees = true;
	if (walk->memory->read_word(walk->memory, address, value))
		return true;
	walk->ran_out |= address > walk->memory->last_address;
	return false;
}

/* Reads a register of the present frame. `preserved` has a bit for each register that the callees
 * have left alone or saved. */
bool walk_read_register(struct walk *walk, unsigned number, uint32_t preserved, uint64_t *value);

/* Returns null unless the call before the return address can lead to the present frame. */
struct address_info *walk_find_caller(struct walk *walk, uint64_t address);

/* Sets the address's plain step, if `answer` is a rule of that kind. No earlier method may have had
 * a finding. */
void walk_note_plain_step(const struct walk *walk, struct address_info *info,
			  const struct method_answer *answer);

/* Takes that step, with the result that walk_apply() would have. Returns false if it fails. It adds
 * and leaves the next plain frames too, up to one that has this depth or lies above `highest_sp`.
 */
bool walk_step_plainly(struct walk *walk, size_t depth, uint64_t highest_sp);

/* Each of these moves to the caller and returns ENDING_WHOLE, or else says why it cannot. */

enum ending walk_apply(struct walk *walk, const struct frame_rule *rule);
/* For a frame that has lost its return address. */
enum ending walk_apply_assuming(struct walk *walk, const struct frame_rule *rule, uint64_t address);
enum ending walk_cross_signal_frame(struct walk *walk);

/* Sets `*done` if the frame is a goroutine's first. */
enum ending walk_cross_go_frame(struct walk *walk, bool *done);

/* Lets Go's unwinding read through the walk, which must not be moved afterwards. */
void walk_prepare_for_go(struct walk *walk);
