/* The functions that the kernel maps into every process. */
#pragma once

/* Null if the kernel has no such function. For use at load time. */
void *vdso_find(const char *name);
