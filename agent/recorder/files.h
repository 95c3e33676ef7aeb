/* The files that processes have mapped, each kept once however many mappings share it. */
#pragma once

#include "shared/format.h"

#define KERNEL_BUILD_ID_SIZE 20
#define DELETED_SUFFIX " (deleted)"

/* What the kernel says of a mapped file: a device and an inode, or else a build id. */
struct file_key {
	uint64_t device, inode;
	uint8_t build_id[KERNEL_BUILD_ID_SIZE], build_id_size;
};

/* See file_facts.h. */
struct file_facts;

struct mapped_file {
	struct file_key key;
	struct file_facts *facts; /* Null until they are known. The file owns them. */
	uint32_t references;
	struct mapped_file *next;
	char path[]; /* As the kernel gave it. It is empty for anonymous memory. */
};

/* Starts as zeros. */
struct files {
	struct mapped_file *buckets[128];
	size_t unused; /* Files with no reference, which are kept for their facts. */
};

/* Returns a new reference to the file, which is added if it is not there. */
struct mapped_file *files_acquire(struct files *files, const struct file_key *key,
				  const char *path);

/* It accepts null. */
void files_release(struct files *files, struct mapped_file *file);
