/* The names of the kernel's system calls, as its headers give them. */
#pragma once

#include <stdint.h>

struct syscall_name {
	uint32_t number;
	const char *name;
};

/* Each list ends with a null name. */
extern const struct syscall_name syscall_names_arm[], syscall_names_aarch64[],
	syscall_names_x86_64[];
