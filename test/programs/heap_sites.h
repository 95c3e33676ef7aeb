/* The allocation sites that heap.c and heap_concurrent.c share. */
#pragma once

#include <gperftools/heap-profiler.h>
#include <stdatomic.h>

#include "common.h"

/* The library may be preloaded, with no link to it. */
#pragma weak HeapProfilerStart
#pragma weak HeapProfilerStop
#pragma weak HeapProfilerDump
#pragma weak IsHeapProfilerRunning
#pragma weak GetHeapProfile

static void *volatile kept[4096];
static atomic_size_t kept_count;

static inline __attribute__((always_inline)) void keep(void *block)
{
	CHECK(block);
	kept[kept_count++ % 4096] = block;
}

/* A function of its own, so that each has its own line in a report. */
#define SITE(name, block)                                                                          \
	NOINLINE static void name(void)                                                            \
	{                                                                                          \
		keep(block);                                                                       \
	}

#define CHURNER(name)                                                                              \
	NOINLINE static void name(size_t size)                                                     \
	{                                                                                          \
		void *volatile block = malloc(size);                                               \
                                                                                                   \
		free(block);                                                                       \
		__asm__ volatile("" : : "r"(#name));                                               \
	}

SITE(by_malloc, malloc(1001))
SITE(other_site, malloc(500))
CHURNER(churn)
