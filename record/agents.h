/* Which of the agents that came with this program suits a board. */
#pragma once

#include "base/error.h"
#include "sysroot/search.h"

enum libc {
	LIBC_ANY, /* A static program has no loader to disagree with. */
	LIBC_GLIBC,
	LIBC_MUSL,
	LIBC_OTHER,
};

/* What a program is built for. */
struct abi {
	uint16_t machine; /* As in ELF. 0 if it is not known. */
	bool is_soft_float;
	enum libc libc;
	bool is_big_endian;
};

/* From the first page of a program. */
struct abi abi_of_program(struct bytes start);

/* The usual one for what `uname -m` prints. */
struct abi abi_of_kernel(const char *machine);

/* Whether a kernel for one may run programs for the other. */
bool abi_is_related(struct abi a, struct abi b);

/* Such as "armhf with musl". */
const char *abi_name(struct pool *pool, struct abi abi);

/* A sentence with the command that builds its agent. Null if there can be none. */
const char *abi_build_advice(struct pool *pool, struct abi abi);

struct agent {
	const char *path;
	bool can_preload; /* Otherwise it can only record from outside. */
};

typedef VECTOR(struct agent) agent_list;

/* Lists those that may serve `program` on `kernel`, best first. The paths live in `search`. */
void agents_list(struct search *search, struct abi kernel, struct abi program, agent_list *agents);
