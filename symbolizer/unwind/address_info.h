/* What unwinding needs to know about a code address, worked out once. For this directory alone. */
#pragma once

#include "elf/stubs.h"
#include "go/frame.h"
#include "unwind/address_space.h"
#include "unwind/methods.h"

struct method_answer {
	enum finding finding;
	enum method method;
	const struct frame_rule *rule;
};

/* The commonest kind of rule, in short: the frame has a fixed size, and the return address is in it
 * or still in its register. */
struct plain_step {
	const struct frame_rule
		*rule;          /* Null if the first rule is of another kind, or not known. */
	uint32_t size, link_at; /* From sp to the CFA, and to the return address. */
	uint8_t link_register, method;
	bool is_in_register;
};

/* What the code at an interrupted address says of the things that a sample may leave open. */
struct address_doubts {
	enum mode mode; /* MODE_UNKNOWN if the code does not show it either. */
	bool needs_flags;
	uint8_t flags[2]; /* As in struct analysed. */
	struct passed_call call;
	uint8_t pending; /* The result of the architecture's pending_instruction. */
	/* If the code just before ends a signal handler, a thread or a function with a system call:
	 * the size of that instruction. Otherwise 0. */
	uint8_t after_sigreturn, after_last_call;
};

struct address_info {
	const struct region *region; /* Always a region's `first`. */
	uint64_t pc;                 /* Translated to that region. */
	uint32_t id;
	bool has_doubts;
	/* Set if the address is in the code that ends a signal handler. */
	const struct sigreturn *sigreturn;
	struct address_doubts doubts;
	struct plain_step plain;
	/* Most steps need only the members above, which lie together to spare the cache. */
	struct query query;
	/* The call before a return address. CALL_INDIRECT if there is no code to look at. */
	enum call_kind call;
	uint64_t call_target;
	bool is_entry; /* It is in the code at which a process begins. */
	bool has_function, knows_if_first, is_first;
	uint64_t function;
	struct go_frame go;   /* In Go code, this takes the place of the methods. */
	uint8_t answer_count; /* Methods are asked only when the earlier ones have failed. */
	struct method_answer answers[ARCH_METHODS];
};

struct address_key {
	uint64_t pc; /* With no Thumb bit. */
	enum mode mode;
	bool interrupted;
	uint8_t flags;
};

/* A zeroed one is empty. It serves all processes, as its entries do not depend on load addresses.
 */
struct address_cache {
	struct map infos;
	struct map calls;      /* From a caller and a callee to address_calls()'s answer. */
	struct map tail_calls; /* From the same to the frames between them. */
	struct map calls_of;   /* From a module's code and a callee to the calls of it there. */
	VECTOR(struct code *) codes; /* Of every module that an address has been in. */
	struct map code_set;
	struct pool pool;
};

void address_cache_deinit(struct address_cache *cache);

/* Returns null if the pc lies in no region. The result lasts as long as the cache. */
struct address_info *address_info_at(struct address_cache *cache, const struct address_space *space,
				     const struct arch *arch, struct address_key key);

/* Where its function starts, or 0 if that is not known. */
uint64_t address_function(struct address_info *info);

/* For an interrupted address. */
const struct address_doubts *address_doubts(const struct arch *arch, struct address_info *info);

/* Fills in `info->answers[index]`, unless that is done. Indices must be asked for in order. Returns
 * false if there are not so many methods. */
bool address_ask(struct address_cache *cache, const struct arch *arch, struct address_info *info,
		 unsigned index);

/* Whether the call before `caller` can lead to `callee`. */
bool address_calls(struct address_cache *cache, const struct address_info *caller,
		   struct address_info *callee);

/* Whether it is in a function that a process jumps to from its start. This needs analysis, so ask
 * only once no caller has been found. */
bool address_begins_process(struct address_info *info);
