/* The CPU library is linked with no start files, to save their size. This is all that it would
 * need of them: glibc's pthread_atfork passes it on, to tell whose handlers are whose. */
__attribute__((visibility("hidden"))) void *own_handle __asm__("__dso_handle") = &own_handle;
