/* All that unwinding needs to know of one address, worked out once. For this folder alone. */
#pragma once

#include "elf/stubs.h"
#include "unwind/unwind.h"

struct site_answer {
	enum finding finding;
	enum method method;
	const struct frame_rule *rule;
};

/* A return address that has passed the checks, under one layout. */
struct known_caller {
	uint64_t address, layout;
	struct site *site;
};

struct site {
	const struct region *region; /* The first of its kind. */
	uint64_t pc;                 /* In that one. */
	uint32_t note;
	struct known_caller last_caller;
	struct query query;
	const struct sigreturn
		*sigreturn; /* Set if it is in the code that ends a signal handler. */
	/* For a return address: what comes before it. With no code to look at, CALL_INDIRECT. */
	enum call_kind call;
	uint64_t call_target;
	bool is_entry; /* It is in the code at which a process begins. */
	bool has_function;
	uint64_t function;
	/* Filled in as they are asked for. */
	uint8_t asked;
	struct site_answer answers[ARCH_METHODS];
};

struct site_key {
	uint64_t pc; /* With no Thumb bit. */
	enum mode mode;
	bool interrupted;
	uint8_t flags;
};

/* Null if the pc lies in no region. */
struct site *site_at(struct unwinder *unwinder, const struct arch *arch, struct site_key key);

/* Makes sure of `site->answers[number]`. Numbers must be asked for in order.
 * False if there are not so many. */
bool site_ask(struct unwinder *unwinder, const struct arch *arch, struct site *site,
	      unsigned number);

/* Whether the call before `caller` can lead to `callee`. */
bool site_calls(struct unwinder *unwinder, const struct site *caller, struct site *callee);
